import os
import shlex
import signal
import subprocess
import termios

import pytest

from tapd_viewer.shared import stop_viewer, viewer_ports
from tests.support.launching import TAPD, Terminal, python, tapd

REPORTER = """
import os, signal, sys
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGWINCH):
    signal.signal(number, lambda number, _: os.write(1, f"got {number}.\\n".encode()))
print("ready.")
for line in sys.stdin:
    if line == "stop\\n":
        os.kill(os.getpid(), signal.SIGSTOP)
    if line == "quit\\n":
        sys.exit(7)
    print("read", line.strip().upper() + ".")
"""


@pytest.fixture
def terminal(tmp_path):
    (script := tmp_path / "reporter.py").write_text(REPORTER)
    terminal = Terminal()
    terminal.type(shlex.join([*TAPD, "--no-viewer", "--", *python("")[:3], str(script)]) + "\n")
    terminal.expect("ready.")
    yield terminal
    terminal.type("quit\n")
    terminal.expect("<prompt>")
    terminal.type("echo status=$?\n")
    terminal.expect("status=7")
    terminal.close()


def test_ctrl_c_and_resizing_reach_the_command_once_and_tapd_says_nothing(terminal):
    for _ in range(2):
        terminal.type("\x03")
        assert terminal.expect(f"got {signal.SIGINT}.").strip() in ("^C", "")
        terminal.type("a\n")
        assert terminal.expect("read A.").strip() in ("a", "^Ca")
    termios.tcsetwinsize(terminal.master, (50, 111))
    assert terminal.expect(f"got {signal.SIGWINCH}.").strip() == ""


@pytest.mark.parametrize("keys", ["\x1a", "stop\n"], ids=["ctrl-z", "it stops itself"])
def test_a_stopped_command_gives_the_shell_back_and_fg_resumes_it(terminal, keys):
    for _ in range(2):
        terminal.type(keys)
        assert "Stopped" in terminal.expect("<prompt>")
        terminal.type("fg\n")
        terminal.expect("reporter.py")
        terminal.type("b\n")
        terminal.expect("read B.")


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to tapd", "to its group"])
def test_a_signal_reaches_the_command_exactly_once(send):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*TAPD, "--", *python(REPORTER)]
    with subprocess.Popen(command, **pipes, text=True, start_new_session=True) as process:
        assert process.stdout.readline() == "ready.\n"
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            send(process.pid, number)
            assert process.stdout.readline() == f"got {number}.\n"
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.15)
        assert process.communicate("quit\n")[0] == ""
    assert process.returncode == 7


def test_bytes_pass_through_pipes_untouched():
    data = bytes(range(256)) * 4096
    assert tapd("--", "cat", input=data, text=False).stdout == data


def test_a_reader_that_leaves_ends_the_command_with_sigpipe():
    line = f"{shlex.join(TAPD)} -- yes 2>&1 | head -1; echo ${{PIPESTATUS[0]}}"
    assert subprocess.check_output(["bash", "-c", line], text=True) == "y\n141\n"


def test_other_descriptors_and_ignored_signals_are_inherited():
    child = python("import os, signal; os.write(5, signal.getsignal(signal.SIGHUP).name.encode())")
    line = f"trap '' HUP; {shlex.join([*TAPD, '--', *child])} 5>&1 2>/dev/null"
    assert subprocess.check_output(["bash", "-c", line], text=True) == "SIG_IGN"


def test_death_by_a_signal_is_reported_as_a_shell_does():
    assert tapd("--", "sh", "-c", "kill -KILL $$").returncode == 137


def test_a_command_that_cannot_run_is_reported_as_a_shell_does(tmp_path):
    missing = tapd("--", "no-such-agent")
    assert (missing.returncode, missing.stderr) == (127, "tapd: no-such-agent: command not found\n")
    (script := tmp_path / "script").write_text("echo $1")
    assert tapd("--", script).returncode == 126
    script.chmod(0o755)
    assert tapd("--", script, "without a #! line").stdout == "without a #! line\n"


@pytest.mark.skipif(not os.path.exists("/proc/self"), reason="needs /proc")
def test_pythons_own_change_to_the_locale_is_not_passed_on():
    environment = {name: os.environ[name] for name in ("PATH", "TAPD_HOME")}
    assert b"LC_CTYPE" not in subprocess.check_output([*TAPD, "--", "env"], env=environment)


def test_the_viewer_starts_only_at_a_terminal(home):
    tapd("--no-open", "--", "true")
    assert viewer_ports(home) == []
    terminal = Terminal()
    terminal.type(shlex.join([*TAPD, "--no-open", "--viewer-port=0", "--", "true"]) + "\n")
    terminal.expect("<prompt>")
    terminal.close()
    assert stop_viewer(home)
