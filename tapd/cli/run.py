"""`tapd [OPTIONS] -- COMMAND`, and what it shares with the other commands that run the proxy."""

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import click

from tapd.errors import TapdError
from tapd.launch.options import Options
from tapd.launch.report import Report, rejections, why_empty
from tapd.launch.run import CannotRun, Outcome, point_at_nothing, run_command
from tapd.launch.session import Session
from tapd.launch.steering import CA_FOLDER

_PORT = click.IntRange(0, 65535)
_STEERING = (
    click.option(
        "--mode",
        type=click.Choice(["forward", "reverse"]),
        help="Be the client's HTTPS proxy (the default), or its base URL (so with --target).",
    ),
    click.option("--client", metavar="NAME", help="The agent, if the command does not show it."),
    click.option("--target", metavar="URL", help="Where calls made to tapd's own address go."),
    click.option(
        "--intercept",
        metavar="HOST",
        multiple=True,
        help="Also record this host, host:port or glob. Repeatable.",
    ),
    click.option("--port", type=_PORT, default=0, metavar="N", help="Default: any free port."),
    click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Default: loopback only."),
)
_RECORDING = (
    click.option("--no-viewer", is_flag=True, help="Do not start the viewer."),
    click.option("--no-open", is_flag=True, help="Do not open a browser tab."),
    click.option("--viewer-port", type=_PORT, metavar="N", help="The viewer's port."),
    click.option(
        "--keep-sessions",
        type=click.IntRange(0),
        metavar="N",
        help="At exit, delete all but the newest N sessions. 0 keeps all.",
    ),
    click.option("--trust-ca", is_flag=True, help="First do what `tapd ca trust` does."),
)
prompt_option = click.option(
    "--export-prompt",
    "prompt_file",
    metavar="FILE",
    help="Call no model: write the agent's prompt to FILE, or with - to stdout.",
)


def steering_options(command: Callable[..., None]) -> Callable[..., None]:
    return reduce(lambda inner, option: option(inner), reversed(_STEERING), command)


def proxy_options(command: Callable[..., None]) -> Callable[..., None]:
    recording = reduce(lambda inner, option: option(inner), reversed(_RECORDING), command)
    return steering_options(recording)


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


def options_from(
    no_viewer: bool, no_open: bool, viewer_port: int | None, trust_ca: bool, **named: Any
) -> Options:
    """Turn the values of `proxy_options`, less `keep_sessions`, into a run's options."""
    if trust_ca:
        from tapd.cli.ca import trust_system_wide

        trust_system_wide()

    def start_viewer(root: Path, session_id: str) -> str:
        from tapd_viewer.shared import ensure_viewer

        return ensure_viewer(root, open_tab=not no_open, session=session_id, port=viewer_port)

    def viewer_ports(root: Path) -> list[int]:
        from tapd_viewer import shared

        return shared.viewer_ports(root)

    wanted = os.isatty(0) and os.isatty(2) and not no_viewer
    return Options(
        start_viewer=start_viewer if wanted else None, viewer_ports=viewer_ports, **named
    )


def record(command: Sequence[str], options: Options) -> Outcome:
    """`run_command`, but exit as a shell does if the command cannot be run."""
    try:
        return run_command(command, options)
    except CannotRun as error:
        say(f"tapd: {error}")
        sys.exit(error.status)


def conclude(session: Session, report: Report, keep_sessions: int | None = None) -> None:
    """Say what was recorded, or why nothing was, and delete what the user asked not to keep.

    Nothing that goes wrong here may change the command's exit status.
    """
    from tapd.launch.retention import apply_retention

    try:
        if sys.stderr:
            _sum_up(session, report._replace(problems=[*session.plan.problems, *report.problems]))
    except (TapdError, OSError) as error:
        say(f"tapd: {error}")
    try:
        if deleted := apply_retention(session.root, keep_sessions):
            say(f"Old sessions deleted, as asked: {deleted}.")
    except (TapdError, OSError) as error:
        say(f"tapd: {error}")


def say(line: str) -> None:
    """Print to stderr, which may be closed, or gone with the terminal."""
    from tapd.cli import terminal

    try:
        if sys.stderr:
            terminal.say(line, err=True)
    except OSError:
        point_at_nothing(2)  # or Python would fail to flush it, and exit with 120


def _sum_up(session: Session, report: Report) -> None:
    from tapd.cli.summary import print_summary

    turns = print_summary(session.root, session.id, list(report.problems))
    notes = [] if turns else list(why_empty(session.call, report, session.options.chosen_mode))
    notes += rejections(report, session.root / CA_FOLDER / "ca.pem")
    if turns and report.viewer_url:
        notes.append(f"  The viewer is at {report.viewer_url}")
    if report.lingers:
        notes.append("Programs that it started are still running: their calls pass unrecorded.")
    for note in notes:
        say(note)
