"""How tapd starts another Python process of its own."""

import marshal
import sys
from importlib import import_module
from typing import Any

_PATIENCE = 60


def python_calling(module: str, function: str) -> list[str]:
    """The command that calls `function`. It gets our path, since the zipapp's is in no variable."""
    code = f"import sys; sys.path[:] = {sys.path!r}; from {module} import {function}; {function}()"
    return [sys.executable, "-S", "-c", code]


def call_apart(module: str, function: str, *arguments: Any) -> Any:
    """Call `function` in a process of its own, for a library too large to keep and seldom needed.

    Arguments and result are plain data. Raises ChildProcessError with the cause if it fails.
    """
    import subprocess

    try:
        done = subprocess.run(
            python_calling(__name__, "_answer"),
            input=marshal.dumps((module, function, arguments)),
            capture_output=True,
            check=False,
            timeout=_PATIENCE,
            start_new_session=True,  # a Ctrl+C that is meant for the agent must not end it
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ChildProcessError(str(error)) from error
    if done.returncode:
        raise ChildProcessError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    return marshal.loads(done.stdout)


def _answer() -> None:
    module, function, arguments = marshal.loads(sys.stdin.buffer.read())
    sys.stdout.buffer.write(marshal.dumps(getattr(import_module(module), function)(*arguments)))
