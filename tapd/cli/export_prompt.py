"""`tapd --export-prompt FILE -- COMMAND`"""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from tapd.agents.recognise import invocation
from tapd.cli.launching import conclude, record, tell
from tapd.cli.proxy import serve
from tapd.errors import TapdError
from tapd.formats.exports import write_session
from tapd.launch.options import Options
from tapd.playback.capture import Capture, write_prompt
from tapd.store.history import Store


def export_prompt(
    command: Sequence[str] | None, options: Options, file: str, keep_sessions: int | None
) -> int:
    """Return the command's exit status; with none, serve until Ctrl+C.

    Raises TapdError if no prompt was sent.
    """
    agent = invocation(command, options.client, dict(os.environ), Path.cwd()).agent
    if agent.transcripts:
        raise TapdError(f"cannot capture {agent.name}'s prompt: its calls do not pass through tapd")
    if not file or os.path.isdir(file):
        raise TapdError(f"--export-prompt needs the name of a file, or -, not the folder {file!r}")
    to_stdout = file in ("-", "/dev/stdout")
    with open(os.dup(1), "wb") as stdout:
        if to_stdout:
            os.dup2(2, 1)  # the command's own output is no part of the prompt
        else:
            stdout.close()
        options = options._replace(stand_in=Capture(), start_viewer=None)
        status, run, report = serve(options) if command is None else record(command, options)
        try:
            with closing(Store(run.root)) as store:
                if not store.session_ids(run.id):
                    raise TapdError("no prompt was seen, so none was written")
                if to_stdout:
                    write_session("prompt-md", store.session(run.id), stdout)
                else:
                    trace = write_prompt(store.session(run.id), Path(file))
                    tell(f"tapd wrote the prompt to {file}, and the trace to {trace}")
        finally:
            conclude(run, report, keep_sessions)
    return status
