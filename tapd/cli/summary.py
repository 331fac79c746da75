"""What tapd says when a recording ends."""

from contextlib import closing
from pathlib import Path

from tapd.store.history import Store
from tapd.store.home import segment_path, store_size


def print_summary(root: Path, session_id: str, problems: list[str]) -> int:
    """Returns the number of turns."""
    return 0
