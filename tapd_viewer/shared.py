"""Finds or starts the viewer that all runs on a store share. No caller waits for it to come up."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tapd.errors import TapdError
from tapd.net.listener import listen
from tapd.python import python_calling
from tapd_viewer import access, presence

USUAL_PORT = 19528

_RECONNECTING = 1.5  # seconds that an open tab may take to find a viewer that was away


class Post(NamedTuple):
    """A port that was claimed for a viewer, with all that it takes to serve there."""

    root: Path
    listener: socket.socket
    registration: int

    @property
    def port(self) -> int:
        return int(self.listener.getsockname()[1])

    def url(self, session: str | None = None) -> str:
        return access.address(self.port, session, token=access.token(self.root))

    def close(self) -> None:
        self.listener.close()
        os.close(self.registration)


def ensure_viewer(
    root: Path, *, open_tab: bool, session: str | None, port: int | None = None
) -> str:
    """The address of `session` in a viewer that lasts at least as long as this process."""
    with _deciding(root):
        presence.hold(root, presence.RUNS)
        wait = 0.0
        serving = [
            viewer.port
            for viewer in presence.running(root)
            if not viewer.outdated and (viewer.port == port if port else viewer.shared)
        ]
        if not serving:
            wait = _RECONNECTING * _last_port_file(root).exists()
            post = _claim(root, port)
            serving = [post.port]
            try:
                handed = post.listener.fileno(), post.registration
                _detach("server", "serve_in_background", root, *handed, keep=handed)
            finally:
                post.close()
        if open_tab and not presence.is_held(root, presence.TABS):
            _detach("browser", "open_unless_connected", root, serving[0], session or "", wait)
        return access.address(serving[0], session, token=access.token(root))


def claim(root: Path, port: int | None = None) -> Post:
    """A post for a viewer in the foreground. It becomes the shared one if there is none."""
    with _deciding(root):
        return _claim(root, port)


def open_tab(post: Post, session: str | None = None) -> None:
    _detach("browser", "open_page", post.root, post.port, session or "")


def stop_viewer(root: Path) -> bool:
    """End the shared viewer. Returns whether there was one."""
    with _deciding(root):
        shared = [viewer for viewer in presence.running(root) if viewer.shared]
        for viewer in shared:
            presence.dismiss(root, viewer)
        return bool(shared)


def viewer_ports(root: Path) -> list[int]:
    """Where the store's viewers listen, which is where no proxy may relay to."""
    with suppress(OSError):
        return [viewer.port for viewer in presence.running(root)]
    return []


@contextmanager
def _deciding(root: Path) -> Iterator[None]:
    try:
        with presence.alone(root):
            yield
    except OSError as error:
        raise TapdError(f"cannot set up the viewer: {error}; check TAPD_HOME") from None


def _claim(root: Path, port: int | None) -> Post:
    for viewer in presence.running(root):
        if viewer.shared and viewer.outdated:
            presence.dismiss(root, viewer)
    shared = not any(viewer.shared for viewer in presence.running(root))
    listener = _stable_listener(root) if port is None and shared else listen(access.HOST, port or 0)
    port = listener.getsockname()[1]
    if shared:
        _last_port_file(root).write_text(str(port))
    access.token(root)
    return Post(root, listener, presence.register(root, port, shared=shared))


def _stable_listener(root: Path) -> socket.socket:
    """On the port of last time if that is free, since tabs and bookmarks point there."""
    with suppress(FileNotFoundError, ValueError, TapdError):
        return listen(access.HOST, int(_last_port_file(root).read_text()))
    with suppress(TapdError):
        return listen(access.HOST, USUAL_PORT)
    return listen(access.HOST, 0)


def _last_port_file(root: Path) -> Path:
    return presence.folder(root) / "last-port"


def _detach(
    module: str, function: str, root: Path, *arguments: object, keep: tuple[int, ...] = ()
) -> None:
    """Call a function in a process that outlives this one, and has none of its terminal."""
    import subprocess

    command = python_calling(f"tapd_viewer.{module}", function)
    child = subprocess.Popen(
        [*command, root.absolute(), *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        pass_fds=keep,
        start_new_session=True,
    )
    child.returncode = 0  # it is never waited for
