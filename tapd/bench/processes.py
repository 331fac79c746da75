"""Start a server that is to be measured, and account for every process that it starts."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

import psutil

from tapd.bench.timing import Result
from tapd.errors import TapdError

HOST = "127.0.0.1"
_PATIENCE = 120  # seconds, to start or to stop


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def clean_environment(home: Path) -> dict[str, str]:
    """None of the user's proxies, keys or settings, and a home to throw away."""
    home.mkdir(parents=True, exist_ok=True)
    return {"HOME": str(home), "PATH": os.defpath, "LANG": "C.UTF-8"}


def unwind_on_signals() -> None:
    """Make SIGTERM and SIGHUP act as Ctrl+C does, so that no server is left running."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


def _heed_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job hands down SIG_IGN


class Server:
    """A command that listens on `port`. It starts at once; `with` waits for it, and stops it."""

    def __init__(
        self, command: Sequence[str], port: int, home: Path, variables: Mapping[str, str] = {}
    ) -> None:
        self.port = port
        environment = {**clean_environment(home), **variables}
        self._log = home / f"{port}.log"
        with self._log.open("wb") as log:
            self._process = psutil.Popen(
                command,
                env=environment,
                cwd=home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=_heed_interrupts,
            )
        self._family: list[psutil.Process] = [self._process]

    def __enter__(self) -> Self:
        try:
            self.wait_until_listening()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + _PATIENCE
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(ConnectionError), socket.create_connection((HOST, self.port)):
                self.find_children()
                return
            time.sleep(0.02)
        last_words = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise TapdError(f"{self._log.parent.name} did not start listening: {last_words}")

    def catch_up(self) -> None:
        """Wait until none of its processes has work to do."""
        deadline = time.monotonic() + _PATIENCE
        busy = {psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP}
        while time.monotonic() < deadline and busy.intersection(self._ask(psutil.Process.status)):
            time.sleep(0.001)

    def cpu_seconds(self) -> float:
        """User and system time so far, of children that have ended too."""
        self.find_children()
        return sum(self._ask(lambda process: sum(process.cpu_times()[:4])))

    def memory_bytes(self) -> int:
        """PSS, which splits a shared page among its users. Only Linux has it: elsewhere, RSS."""
        self.find_children()
        if psutil.LINUX:
            return sum(self._ask(lambda process: process.memory_full_info().pss))
        return sum(self._ask(lambda process: process.memory_info().rss))

    def find_children(self) -> None:
        """This reads the whole process table, so `catch_up` goes by what it found last."""
        self._family = [self._process, *self._process.children(recursive=True)]

    def stop(self) -> None:
        """Stop it as Ctrl+C would, so that it finishes its writing."""
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGINT)
            try:
                self._process.wait(_PATIENCE)
            except psutil.TimeoutExpired:
                os.killpg(self._process.pid, signal.SIGKILL)

    def _ask(self, question: Callable[[psutil.Process], Result]) -> Iterator[Result]:
        for process in self._family:
            with contextlib.suppress(psutil.NoSuchProcess):
                yield question(process)
