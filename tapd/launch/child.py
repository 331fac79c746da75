"""Runs the command so that it cannot tell that it has a parent.

The child shares tapd's process group and terminal, so Ctrl+C, Ctrl+Z and resizing reach it from
the kernel. tapd holds its own copy of each signal, and passes on only those sent to it alone.
"""

import errno
import os
import signal
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

_PASSED_ON = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}
_STOPS = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_AWAITED = _PASSED_ON | {signal.SIGQUIT, signal.SIGCHLD}
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


class HeldSignals:
    """Keeps signals pending, where a handler or SIG_IGN would show in the child."""

    def __enter__(self) -> "HeldSignals":
        self.mask_before = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED | _STOPS)
        # macOS discards a signal whose action is to ignore it, even a blocked one.
        self._on_child = signal.signal(signal.SIGCHLD, lambda *_: None)
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        """Let signals act again, less those that arrived while they were held."""
        for pending in signal.sigpending() & (_AWAITED | _STOPS):
            signal.sigwait([pending])
        signal.signal(signal.SIGCHLD, self._on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, self.mask_before)


class Child:
    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str], held: HeldSignals
    ) -> None:
        """Start the command. Raises OSError if it cannot be run."""

        def spawn(*words: str) -> int:
            return os.posix_spawnp(
                words[0],
                words,
                environment,
                setsigmask=held.mask_before,
                setsigdef=_IGNORED_BY_PYTHON,
            )

        if not command[0]:
            raise FileNotFoundError(errno.ENOENT, "no name")
        self._witness = _Witness()  # first, so that it sees every signal that the child does
        try:
            self.pid = spawn(*command)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                self._witness.dismiss()
                raise
            self.pid = spawn("/bin/sh", "-c", '"$0" "$@"', *command)  # a script with no #! line

    def wait(self, on_other_exit: Callable[[], None]) -> int:
        """Return the exit status as a shell gives it. Call back when any other process ends."""
        try:
            while (status := self._status()) is None:
                received = signal.sigwait(_AWAITED)
                if received == signal.SIGCHLD:
                    on_other_exit()
                elif not self._witness.also_received(received):
                    with suppress(PermissionError):  # it has changed its user, as sudo does
                        os.kill(self.pid, received)
        finally:
            self._witness.dismiss()
        return status

    def _status(self) -> int | None:
        ended, status = os.waitpid(self.pid, os.WNOHANG | os.WUNTRACED)
        if not ended:
            return None
        if os.WIFSTOPPED(status):
            if _has_terminal():
                self._stop_too(os.WSTOPSIG(status))
            return None
        code = os.waitstatus_to_exitcode(status)
        return code if code >= 0 else 128 - code

    def _stop_too(self, stop: int) -> None:
        """The shell watches tapd, and takes the terminal back only when tapd stops."""
        os.kill(os.getpid(), stop)
        mask = signal.pthread_sigmask(signal.SIG_UNBLOCK, [stop])
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        with suppress(PermissionError):
            os.kill(self.pid, signal.SIGCONT)  # in case only tapd was continued


class _Witness:
    """A `cat` in our process group. A signal sent to the whole group kills it, and so shows that
    the child has had that signal already. Nothing else tells the two cases apart."""

    def __init__(self) -> None:
        self._start()

    def also_received(self, received: int) -> bool:
        if received == signal.SIGQUIT or not self._pid:  # SIGQUIT would make it dump core
            return received in (signal.SIGINT, signal.SIGQUIT) and _has_terminal()
        os.kill(self._pid, signal.SIGCONT)
        with suppress(OSError):
            self._line.send(b"?")
            if self._line.recv(1):
                return False
        self.dismiss()
        self._start()
        if received in signal.sigpending():  # Ctrl+C again, while there was no witness
            signal.sigwait([received])
        return True

    def dismiss(self) -> None:
        self._line.close()
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)

    def _start(self) -> None:
        self._line, theirs = socket.socketpair()
        self._pid = 0
        with theirs, suppress(OSError):
            self._pid = os.posix_spawn(
                "/bin/cat",
                ["cat"],
                {},
                file_actions=[(os.POSIX_SPAWN_DUP2, theirs.fileno(), fd) for fd in (0, 1, 2)],
                setsigmask=_STOPS | {signal.SIGQUIT},
                setsigdef=_PASSED_ON,
            )


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True
