"""What the commands that run the proxy share: their options, and their last words."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import click

from tapd.cli.options import COUNT, PORT, host_option, no_open_option, no_viewer_option
from tapd.errors import TapdError
from tapd.launch.options import Options
from tapd.launch.report import Report, rejections, why_empty
from tapd.launch.run import CannotRun, Outcome, point_at_nothing, run_command
from tapd.launch.session import Session
from tapd.launch.steering import CA_FOLDER

_STEERING = (
    click.option(
        "--mode",
        type=click.Choice(["forward", "reverse"]),
        help="Be the client's HTTPS proxy, or its base URL. Default: forward, unless --target.",
    ),
    click.option("--client", metavar="NAME", help="The agent, if the command does not show it."),
    click.option("--target", metavar="URL", help="Where calls made to tapd's own address go."),
    click.option(
        "--intercept",
        metavar="HOST",
        multiple=True,
        help="Also record this host, host:port or glob. Repeatable.",
    ),
    click.option(
        "--port", type=PORT, default=0, metavar="N", help="The port. Default: any free one."
    ),
    host_option,
)
_RECORDING = (
    no_viewer_option,
    no_open_option,
    click.option("--viewer-port", type=PORT, metavar="N", help="The viewer's port."),
    click.option(
        "--keep-sessions",
        type=COUNT,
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

    starter = start_viewer if wants_viewer(no_viewer) else None
    return Options(start_viewer=starter, viewer_ports=viewer_ports, **named)


def wants_viewer(no_viewer: bool) -> bool:
    """It starts by itself only at an interactive terminal."""
    return os.isatty(0) and os.isatty(2) and not no_viewer


def viewer_ports(root: Path) -> list[int]:
    from tapd_viewer import shared

    return shared.viewer_ports(root)


def record(command: Sequence[str], options: Options) -> Outcome:
    """`run_command`, but exit as a shell does if the command cannot be run."""
    try:
        return run_command(command, options)
    except CannotRun as error:
        tell(f"tapd: {error}")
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
        tell(f"tapd: {error}")
    try:
        if deleted := apply_retention(session.root, keep_sessions):
            tell(f"Old sessions deleted, as asked: {deleted}.")
    except (TapdError, OSError) as error:
        tell(f"tapd: {error}")


def tell(line: str) -> None:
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
        tell(note)
