"""`tapd [OPTIONS] -- COMMAND`"""

import shlex
import sys
from typing import Any

import click

from tapd.cli.launching import conclude, options_from, prompt_option, proxy_options, record


class _Run(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        meant_for_agent = "" if "--" in args else shlex.join(args)
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if not meant_for_agent:
                raise
            ctx.fail(f"{error.message} For the agent's own, write `tapd -- {meant_for_agent}`.")


@click.command(cls=_Run, context_settings={"allow_interspersed_args": False})
@proxy_options
@prompt_option
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
def run(
    command: tuple[str, ...], keep_sessions: int | None, prompt_file: str | None, **flags: Any
) -> None:
    """Run COMMAND and record its model calls. Exits as the command does.

    \b
      tapd -- claude
      tapd -- codex exec "explain this project"
      tapd --intercept llm.example.com -- python agent.py
    """
    if prompt_file is not None:
        from tapd.cli.export_prompt import export_prompt

        sys.exit(export_prompt(command, options_from(**flags), prompt_file, keep_sessions))
    outcome = record(command, options_from(**flags))
    conclude(outcome.session, outcome.report, keep_sessions)
    sys.exit(outcome.status)
