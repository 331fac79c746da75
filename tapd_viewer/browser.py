"""Opens a tab. Runs in a process of its own, because a browser may take a terminal or never return."""

import time
import webbrowser
from pathlib import Path

from tapd_viewer import access, presence


def open_page(root: Path, port: int, session: str | None) -> None:
    webbrowser.open(access.address(port, session, ticket=access.issue_ticket(root)))


def open_unless_connected(root: Path, port: int, session: str | None, wait: float) -> None:
    time.sleep(wait)
    if not presence.is_held(root, presence.TABS):
        open_page(root, port, session)
