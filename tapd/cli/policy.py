"""`tapd policy`: write, check and try out the gateway's rules."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from tapd.cli.options import PATH, json_option
from tapd.cli.terminal import Line, Styled, json_text, print_json, print_lines, say, table
from tapd.errors import TapdError
from tapd.units import counted

if TYPE_CHECKING:
    from tapd.gateway.policy.explain import Explanation
    from tapd.gateway.policy.ruleset import RuleSet

_APIS = click.Choice(["anthropic", "openai_chat", "openai_responses"], case_sensitive=False)

_folder_argument = click.argument("folder", metavar="[DIR]", type=PATH, required=False)
_folder_option = click.option(
    "--policies",
    type=PATH,
    default="policies",
    metavar="DIR",
    help="Default: ./policies.",
)


@click.group()
def policy() -> None:
    """Write, check and try out the gateway's policies."""


@policy.command()
@_folder_argument
@_folder_option
@click.option("--language", type=click.Choice(["en", "zh"]), help="Default: the locale's.")
def init(folder: Path | None, policies: Path, language: str | None) -> None:
    """Write five starter files. A file that is already there is kept."""
    from tapd.gateway.policy.starters import language_of_locale, write_starters

    language = language or language_of_locale(os.environ)
    for path, is_new in write_starters(folder or policies, language):
        say(f"Wrote {path}" if is_new else f"Kept your {path}")


@policy.command()
@_folder_argument
@_folder_option
@json_option
def check(folder: Path | None, policies: Path, as_json: bool) -> None:
    """Check a folder of policies, or one file. Exits with 1 if any is broken."""
    rules = _load(folder or policies).rules
    if as_json:
        print_json([{"name": r.name, "file": str(r.file), "line": r.line} for r in rules])
    else:
        files = counted(len({rule.file for rule in rules}), "file")
        say(f"{counted(len(rules), 'rule')} in {files}, and no mistakes.")


@policy.command()
@click.argument("request", metavar="REQUEST.json", type=click.File("rb"))
@_folder_option
@click.option("--api", type=_APIS, help="Default: told from the request.")
@click.option("--caller", default="default", metavar="NAME", help="Whose token it comes with.")
@json_option
def explain(request: BinaryIO, policies: Path, api: str | None, caller: str, as_json: bool) -> None:
    """Show which rules a request matches, and why. Nothing is sent.

    The file holds a request's body, or one record of `tapd export`.

    \b
      tapd policy explain request.json
      tapd show last:1 --raw request | tapd policy explain -
    """
    from tapd.gateway.policy import explain
    from tapd.llm.jsontext import loads

    rules, data = _load(policies), request.read()
    try:
        document = loads(data.decode(json.detect_encoding(data)).encode())
    except ValueError as error:
        raise TapdError(f"the request is not JSON: {error}") from error
    found = explain.explain(rules, document, api, caller)
    if as_json:
        print_json(found)
    else:
        print_lines(_explanation_lines(found))


def _load(path: Path) -> "RuleSet":
    from tapd.gateway.policy.folder import Broken, Folder

    folder = Folder(path)
    if not folder.files():
        raise TapdError(f"there is no .yaml file in {path}; `tapd policy init` writes some")
    try:
        return folder.load()
    except Broken as broken:
        print_lines([[problem] for problem in broken.problems], err=True)
        sys.exit(1)


def _explanation_lines(found: "Explanation") -> Iterator[Line]:
    from tapd.cli.diff import comparison_lines

    facts = found["facts"].items()
    yield [Styled("Facts", "bold"), Styled("  any other is false, 0 or empty", "dim")]
    rows = [[name, json_text(value, indent=False)] for name, value in facts if value]
    yield from table(["", "~"], rows, indent="  ")
    yield from ([], [Styled("Rules", "bold")])
    for rule in sorted(found["rules"], key=lambda rule: not rule["matched"]):
        verdict = Styled("matched ", "green") if rule["matched"] else Styled("no match", "dim")
        yield [
            "  ",
            verdict,
            f"  {rule['name']}",
            Styled(f"  {rule['file']}:{rule['line']}", "dim"),
        ]
        yield [f"{'':12}{rule['reason']}"]
    yield []
    if found["refusal"]:
        yield [Styled(f"403 {found['refusal']}", "bold red")]
    else:
        yield from comparison_lines("As received → after the policies", found["diff"], False)
