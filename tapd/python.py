"""How tapd starts another Python process of its own."""

import sys


def python_calling(module: str, function: str) -> list[str]:
    """The command that calls `function`. It gets our path, since the zipapp's is in no variable."""
    code = f"import sys; sys.path[:] = {sys.path!r}; from {module} import {function}; {function}()"
    return [sys.executable, "-S", "-c", code]
