"""Opens a tab. Runs in a process of its own, as a browser may take a terminal or never return."""

import sys
import time
import webbrowser
from pathlib import Path

from tapd_viewer import access, presence


def open_page() -> None:
    root, port, session = sys.argv[1:4]
    webbrowser.open(access.address(int(port), session, ticket=access.issue_ticket(Path(root))))


def open_unless_connected() -> None:
    root, _, _, wait = sys.argv[1:]
    time.sleep(float(wait))
    if not presence.is_held(Path(root), presence.TABS):
        open_page()
