"""Runs a command with its model calls recorded.

    tapd ─┬─ the command    shares the terminal; started before anything slow is imported
          └─ the relay      a fork in a session of its own, out of reach of the terminal's signals
               └─ the recorder

So Ctrl+Z stops no stream, and the relay can stay on for programs that outlive the command.
"""

import errno
import gc
import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, NoReturn

from tapd.launch.child import Child, HeldSignals
from tapd.launch.options import Options
from tapd.launch.report import Report
from tapd.launch.session import Session, prepare

RELAY_RESTARTS = 3
PATIENCE = 3.0  # seconds of storing, after which Ctrl+C ends the wait


class Outcome(NamedTuple):
    status: int  # as a shell gives it
    session: Session
    report: Report


class CannotRun(Exception):
    def __init__(self, program: str, error: OSError) -> None:
        missing = error.errno == errno.ENOENT
        super().__init__(f"{program}: {'command not found' if missing else error.strerror}")
        self.status = 127 if missing else 126


def run_command(command: Sequence[str], options: Options) -> Outcome:
    """Return once the command has ended and all is stored. Prints nothing.

    Call it before any thread or event loop exists, since it forks.

    Raises:
        TapdError: the options do not suit the command, or the port is taken.
        CannotRun: the command is missing or not executable.
    """
    _fill_closed_streams()
    session = prepare(command, options)
    plan = session.plan
    try:
        with HeldSignals() as held, session.listener:
            try:
                child = Child(plan.command, {**session.call.environment, **plan.variables}, held)
            except OSError as error:
                raise CannotRun(plan.command[0], error) from error
            # Whoever is at the other end of a pipe must notice when the command closes it.
            point_at_nothing(0, *(() if options.keeps_stdout else (1,)))
            relay = _RelayProcess(session, held)
            status = child.wait(relay.revive)
            session.listener.close()
            return Outcome(status, session, relay.finish())
    finally:
        plan.discard()


class _RelayProcess:
    def __init__(self, session: Session, held: HeldSignals) -> None:
        self._session = session
        self._held = held
        self._deaths = self._pid = 0
        self._start()

    def revive(self) -> None:
        """Replace a relay that has died. Meanwhile new connections wait at our listener."""
        if self._pid and os.waitpid(self._pid, os.WNOHANG)[0]:
            self._pid = 0
            self._deaths += 1
            if self._deaths > RELAY_RESTARTS:
                self._session.listener.close()  # better refused than left waiting
            else:
                self._line.close()
                self._start()

    def finish(self) -> Report:
        import pickle
        import select

        with self._line, self._line.makefile("rb") as answers:
            with suppress(OSError):
                self._line.sendall(b"\n")  # the command has ended
            if not select.select([self._line], [], [], PATIENCE)[0]:
                self._held.release()
            try:
                report: Report = pickle.load(answers)
            except (EOFError, OSError, pickle.UnpicklingError):
                return Report(["the relay died, so calls may have failed or be missing"])
        if not report.lingers:
            os.waitpid(self._pid, 0)
        restarts = ["the relay died and was restarted, which cut any call then in progress"]
        return report._replace(problems=[*report.problems, *restarts[: self._deaths]])

    def _start(self) -> None:
        self._line, theirs = socket.socketpair()
        supervisor = os.getpid()
        gc.freeze()  # or each collection would copy the pages that the two processes share
        with theirs:
            try:
                self._pid = os.fork()
            except OSError:  # the command is running, and must still be waited for
                self._session.listener.close()
                return
            if not self._pid:
                self._become_relay(theirs, supervisor)

    def _become_relay(self, line: socket.socket, supervisor: int) -> NoReturn:
        try:
            os.setsid()
            self._held.release()
            self._line.close()
            _keep_only(line.fileno(), self._session.listener.fileno())
            from tapd.launch.relay import relay_for_command

            relay_for_command(self._session, line, supervisor)
        finally:
            os._exit(0)


def _fill_closed_streams() -> None:
    """Or else our sockets would take their numbers. For the command they stay closed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def point_at_nothing(*descriptors: int) -> None:
    with open(os.devnull, "r+b") as nothing:
        for descriptor in descriptors:
            os.dup2(nothing.fileno(), descriptor)


def _keep_only(*kept: int) -> None:
    """Let go of the terminal and of every pipe, whose readers would wait for the relay to end."""
    point_at_nothing(0, 1, 2)
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):  # the listing's own is closed already
            if descriptor > 2 and descriptor not in kept and os.get_inheritable(descriptor):
                os.close(descriptor)
