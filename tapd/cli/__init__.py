"""The `tapd` command. Each subcommand is imported when it is called, so that all start quickly."""

import gc
import os
import sys
from importlib import import_module

import click

from tapd import __version__
from tapd.cli.tap_flags import translate
from tapd.errors import TapdError

# Each is a function in a module, and both have its name.
COMMANDS = (
    "run",
    "proxy",
    "demo",
    "view",
    "ls",
    "show",
    "tail",
    "diff",
    "context",
    "cache",
    "search",
    "stats",
    "secrets",
    "export",
    "import",
    "replay",
    "mcp",
    "gateway",
    "policy",
    "ca",
    "doctor",
    "rm",
    "prune",
    "fsck",
    "bench",
)
_OWN_OPTIONS = ("-h", "--help", "-v", "--version")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = getattr(import_module(f"{__name__}.{name}"), name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from difflib import get_close_matches

            close = get_close_matches(args[0], COMMANDS, 1, 0.7)
            hint = f"did you mean `tapd {close[0]}`?" if close else "to record one, put `--` first"
            ctx.fail(f"no command {args[0]!r}: {hint}")
        return super().resolve_command(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, "-v", "--version", message="tapd %(version)s")
def tapd() -> None:
    """tcpdump for coding agents: what was sent, what changed, and what it cost.

    \b
      tapd -- claude      run an agent and record it (options: tapd run --help)
      tapd show last      what it did
      tapd view           the same in a browser
      tapd demo           try it without a key
    """


def main() -> None:
    gc.set_threshold(20_000)  # modules and parsed history are many objects, and no garbage
    if "_TAPD_COMPLETE" in os.environ:
        from tapd.cli.completion import register

        register()
    try:
        words = translate(sys.argv[1:])
        if words and words[0].startswith("-") and words[0] not in _OWN_OPTIONS:
            words.insert(0, "run")
        tapd.main(words, prog_name="tapd")
    except (TapdError, OSError) as error:
        message = "".join(each if each.isprintable() else "?" for each in str(error))
        click.echo(f"tapd: {message}", err=True)
        sys.exit(1)
    finally:
        gc.freeze()  # or Python would search them all for garbage once more, on its way out
