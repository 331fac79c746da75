"""`tapd proxy`: record clients that the user starts."""

import shlex
from functools import partial
from typing import Any

import click

from tapd.cli.launching import conclude, options_from, prompt_option, proxy_options, tell
from tapd.launch.options import Options
from tapd.launch.run import Outcome
from tapd.launch.session import Session, prepare


@click.command()
@proxy_options
@prompt_option
def proxy(keep_sessions: int | None, prompt_file: str | None, **flags: Any) -> None:
    """Record without running a command, until Ctrl+C. Prints the variables to set.

    \b
      tapd proxy --port 8080
      tapd proxy --port 8080 --target https://api.anthropic.com
    """
    if prompt_file is None:
        _, session, report = serve(options_from(**flags))
        conclude(session, report, keep_sessions)
    else:
        from tapd.cli.export_prompt import export_prompt

        export_prompt(None, options_from(**flags), prompt_file, keep_sessions)


def serve(options: Options) -> Outcome:
    from tapd.launch.relay import relay_until_signalled

    session = prepare(None, options)
    try:
        return Outcome(0, session, relay_until_signalled(session, partial(_announce, session)))
    finally:
        session.plan.discard()


def _announce(session: Session, viewer_url: str) -> None:
    plan = session.plan
    tell(f"Recording on {plan.address} until Ctrl+C. Start the client with:")
    exports = [f"export {name}={shlex.quote(value)}\n" for name, value in plan.variables.items()]
    click.echo("".join(exports), nl=False)
    if plan.command != session.call.command:
        tell(f"and these arguments: {shlex.join(plan.command[1:])}")
    if viewer_url:
        tell(f"The viewer is at {viewer_url}")
    for problem in plan.problems:
        tell(f"tapd: {problem}")
