"""Starts the recorder process and waits for it. Imported by the relay, so kept light."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tapd.python import python_calling
from tapd.record.keepsake import Keepsake

_PATIENCE = 30  # seconds; once the tee is closed, only a socket's buffer is left to store
_EXTENSIONS = 20  # of anyone's patience, while the recorder is at work
# glibc would map and unmap the memory of each large request, and pay for its every page.
_ALLOCATOR = {b"MALLOC_MMAP_THRESHOLD_": b"4194304", b"MALLOC_TRIM_THRESHOLD_": b"4194304"}
_COMMAND_KEPT = 2000  # characters of a word; a longer one is a prompt, which is recorded anyway


class Recorder:
    def __init__(
        self, root: Path, session_id: str, about: Mapping[str, Any], secrets: Iterable[str] = ()
    ) -> None:
        """`secrets` are to be masked though no call shows them to be secrets."""
        keepsake = Keepsake.open()
        for secret in secrets:
            keepsake.put(secret.encode(), "credential", True)
        self._keepsake: tuple[int, ...] = keepsake
        self._command = [*python_calling("tapd.record.recorder", "main"), str(root), session_id]
        self._command += map(str, self._keepsake)
        words = [word if len(word) <= _COMMAND_KEPT else "…" for word in about.get("command", ())]
        about = {"started": time.time(), **about, "command": words[:50]}
        self._about = json.dumps(about, ensure_ascii=False).encode(errors="replace")
        self._process: subprocess.Popen[bytes] | None = None
        self._extensions, self._worked = _EXTENSIONS, 0.0

    def start(self) -> socket.socket:
        """Start a recorder, in place of one that died, and return the socket to tee to."""
        if self._process:
            self._process.kill()
            self._process.communicate()
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                self._command,
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environb, **_ALLOCATOR, b"TAPD_ABOUT": self._about},
                pass_fds=self._keepsake,
                process_group=0,  # out of reach of Ctrl+C and Ctrl+Z
            )
        return ours

    def finish(self) -> list[str]:
        """Wait, once the tee is closed, until all is stored. Returns what was lost."""
        for end in self._keepsake:
            os.close(end)
        self._keepsake = ()
        if self._process is None:
            return []
        while True:
            try:
                return list(json.loads(self._process.communicate(timeout=_PATIENCE)[0]))
            except subprocess.TimeoutExpired:
                if not self.is_at_work():
                    stuck = f"the recorder (process {self._process.pid}) is stuck"
                    return [f"{stuck}: calls may be missing"]
            except ValueError:
                return ["the recorder died: the last calls may be missing"]

    def is_at_work(self) -> bool:
        """Whether to wait longer. On a busy machine its low priority makes it slow, not stuck."""
        import psutil

        before, self._extensions = self._worked, self._extensions - 1
        with suppress(psutil.Error):
            if self._process and self._extensions >= 0:
                process = psutil.Process(self._process.pid)
                if process.status() != psutil.STATUS_STOPPED:
                    self._worked = sum(process.cpu_times()[:2])
        return self._worked != before
