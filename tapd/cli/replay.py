"""`tapd replay SESSION -- COMMAND`"""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tapd.agents.hosts import endpoint
from tapd.cli.arguments import SESSION
from tapd.cli.launching import record, steering_options, tell
from tapd.cli.terminal import Line, Styled, one_line, print_json, print_lines
from tapd.errors import TapdError
from tapd.launch.options import Options
from tapd.launch.report import rejections
from tapd.launch.steering import CA_FOLDER
from tapd.store.history import Store
from tapd.units import counted

if TYPE_CHECKING:
    from tapd.playback.replay.player import Findings
    from tapd.playback.replay.recording import Recording


@click.command()
@click.argument("name", metavar="SESSION", type=SESSION)
@click.option("--pace", is_flag=True, help="Take as long over each reply as the provider did.")
@click.option("--json", "as_json", is_flag=True, help="Report in JSON; COMMAND prints to stderr.")
@steering_options
@click.option("--no-viewer", "--no-open", is_flag=True, hidden=True, expose_value=False)
@click.argument("command", metavar="-- COMMAND...", nargs=-1, type=click.UNPROCESSED, required=True)
def replay(name: str, command: tuple[str, ...], pace: bool, as_json: bool, **flags: Any) -> None:
    """Run COMMAND offline, with its model calls answered by SESSION.

    Its tools really run. Exits as the command does, or with 1 if a request matched nothing.

    \b
      tapd replay last -- claude -p "explain this project"
      tapd replay last --pace -- python agent.py
    """
    from tapd.playback.replay.player import Findings, Player
    from tapd.playback.replay.recording import Recording

    with closing(Store()) as store:
        session = store.session(name)
        if not session.row.totals.turns:
            raise TapdError(f"session {session.id} has no model calls to replay")
        recording = Recording(session)
    if recording.is_transcript:
        raise TapdError(f"session {session.id} is a transcript, which lacks the agent's requests")
    options = _steered(Options(stand_in=Player(recording, paced=pace), **flags), recording)
    with _scratch_store(session.root) as root, _stdout_kept_apart() if as_json else nullcontext():
        status, _, report = record(command, options._replace(root=root))
    for note in (*report.problems, *rejections(report, session.root / CA_FOLDER / "ca.pem")):
        tell(f"tapd: {note}")
    if not isinstance(findings := report.findings, Findings):
        sys.exit(status or 1)
    if as_json:
        print_json(_report(findings, session.id, len(recording.rows)) | {"exit_status": status})
    else:
        print_lines(_report_lines(findings, session.id, len(recording.rows)), err=True)
    sys.exit(status or int(findings.missed > 0))


def _steered(options: Options, recording: "Recording") -> Options:
    """As it was recorded, since an agent that is given a base URL sends other requests."""
    about, origins = recording.session.about, sorted(filter(endpoint, recording.origins))
    was_reversed = about.get("mode") == "reverse" and about.get("command")
    if was_reversed and not (options.mode or options.target):
        options = options._replace(mode="reverse", target=origins[0] if len(origins) == 1 else None)
    return options._replace(intercept=(*options.intercept, *origins))


@contextmanager
def _scratch_store(home: Path) -> Iterator[Path]:
    """A replay is no part of the user's history or spend. It only borrows their CA and prices."""
    from shutil import copy, copytree
    from tempfile import TemporaryDirectory

    from tapd.llm.prices.kept import FILE_NAME

    with TemporaryDirectory(prefix="tapd-replay-") as folder:
        with suppress(OSError):
            copytree(home / CA_FOLDER, Path(folder, CA_FOLDER))
        with suppress(OSError):
            copy(home / FILE_NAME, folder)
        yield Path(folder)


@contextmanager
def _stdout_kept_apart() -> Iterator[None]:
    """Meanwhile, what a child prints goes to stderr."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


def _report(findings: "Findings", session_id: str, turns: int) -> dict[str, Any]:
    return {
        "session": session_id,
        "turns": turns,
        "played": sorted(findings.played),
        "missed": findings.missed,
        "misses": [miss._asdict() for miss in findings.misses],
        "masks": findings.masks,
    }


def _report_lines(findings: "Findings", session_id: str, turns: int) -> Iterator[Line]:
    from tapd.cli.diff import comparison_lines

    for call, nearest, comparison in findings.misses:
        yield [Styled(one_line(f"No match in the recording for {call}"), "bold red")]
        if comparison:
            title = f"{session_id}:{nearest}, the nearest turn → this request"
            yield from comparison_lines(title, comparison, False)
            if not comparison["changes"]:
                yield ["That turn failed and has been played, or it went to another host or API."]
        yield []
    summary = f"tapd replayed {len(findings.played):,} of {counted(turns, 'turn')} of {session_id}"
    if findings.missed:
        summary += f"; {counted(findings.missed, 'request')} matched nothing"
    yield [Styled(summary, "bold")]
    if findings.masks:
        yield [f"  The replies held a mask in place of {counted(findings.masks, 'secret')}."]
