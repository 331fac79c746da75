import base64
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from tapd.bench.processes import free_port
from tapd.net.authority import Authority
from tests.support.launching import CLIENT, TAPD, last_session, provider, python, tapd, turns
from tests.support.waiting import wait_for

CALL = python(CLIENT + "print(call(os.environ['ANTHROPIC_BASE_URL']))")
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

linux_only = pytest.mark.skipif(not os.path.exists("/proc/self"), reason="needs /proc")


@pytest.fixture
def upstream(monkeypatch):
    with provider() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        yield server


@pytest.fixture
def private_upstream(tmp_path, monkeypatch):
    """A provider whose certificate only the user's SSL_CERT_FILE vouches for."""
    authority = Authority(tmp_path / "corporate")
    with provider(authority.server_context("127.0.0.1")) as server:
        monkeypatch.setenv("SSL_CERT_FILE", str(authority.certificate_path))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        yield server


def is_listening(port):
    with socket.socket() as probe:
        try:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(("127.0.0.1", port))
        except OSError:
            return True
    return False


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_call_to_the_users_own_upstream_is_stored_by_the_time_tapd_exits(private_upstream, mode):
    done = tapd("--mode", mode, "--", *CALL)
    assert (done.returncode, done.stdout) == (0, "hello\n")
    assert "1 turn" in done.stderr
    [record] = turns()
    assert (record.state, record.summary) == ("complete", "hello")


def test_each_provider_keeps_its_own_upstream_in_reverse_mode(upstream):
    with provider() as other:
        script = CLIENT + "call(os.environ['OPENAI_BASE_URL'])"
        tapd("--mode=reverse", "--", *python(script), env={"OPENAI_BASE_URL": f"{other.url}/x"})
    assert ([each.path for each in other.received], upstream.received) == (["/x/v1/messages"], [])


def test_calls_go_on_through_the_users_proxy_with_its_credentials():
    with provider() as corporate:
        env = {
            "http_proxy": corporate.url.replace("//", "//me:p%40ss@"),
            "ANTHROPIC_BASE_URL": "http://llm.corp.invalid",
        }
        assert tapd("--", *CALL, env=env).stdout == "hello\n"
    [(target, headers, _)] = corporate.received
    assert target == "http://llm.corp.invalid/v1/messages"
    assert headers["proxy-authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert len(turns()) == 1


def test_an_empty_capture_names_the_option_that_would_have_recorded_it():
    with provider() as corporate:
        command = python(CLIENT + "call('http://llm.corp.invalid')")
        env = {"http_proxy": corporate.url}
        [advice] = re.findall("`(--intercept .*)`", tapd("--", *command, env=env).stderr)
        assert "1 turn" in tapd(*advice.split(), "--", *command, env=env).stderr


def test_a_client_that_refuses_the_ca_is_told_where_it_is(private_upstream, home):
    script = CLIENT + "del os.environ['SSL_CERT_FILE']; call(os.environ['ANTHROPIC_BASE_URL'])"
    said = tapd("--", *python(script)).stderr
    assert "refused tapd's certificate" in said and str(home / "ca" / "ca.pem") in said


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_store_that_cannot_be_written_costs_the_command_nothing(private_upstream, home, mode):
    home.write_text("a file, where the folder should be")
    done = tapd("--mode", mode, "--", *CALL)
    assert (done.returncode, done.stdout) == (0, "hello\n")
    assert str(home) in done.stderr and "Traceback" not in done.stderr


def test_a_recorder_that_cannot_start_costs_the_command_nothing(private_upstream, home):
    home.mkdir()
    (home / "format").write_text("9999")
    done = tapd("--", *CALL)
    assert (done.returncode, done.stdout) == (0, "hello\n")
    assert "upgrade tapd" in done.stderr and "Traceback" not in done.stderr


def test_a_program_that_outlives_tapd_keeps_its_way_out_until_it_ends(private_upstream, tmp_path):
    port, (go, said) = free_port(), (tmp_path / "go", tmp_path / "said")
    os.mkfifo(go)
    daemon = ["sh", "-c", f'(cat {go}; exec "$@") >{said} 2>&1 </dev/null &', "sh", *CALL]
    assert "still running" in tapd("--port", port, "--", *daemon).stderr
    go.write_text("")
    assert wait_for(said.read_text) == "hello\n"
    wait_for(lambda: not is_listening(port))
    assert list(Path(os.environ["TAPD_HOME"]).glob("ca/leaves/*")) == []  # it was not decrypted


def test_a_new_run_takes_its_port_back_from_a_lingering_relay(upstream, tmp_path):
    port = free_port()
    os.mkfifo(go := tmp_path / "go")
    tapd("--port", port, "--", "sh", "-c", f"cat {go} >/dev/null 2>&1 </dev/null &")
    again = tapd("--port", port, "--", *CALL)
    go.write_text("")
    assert again.stdout == "hello\n" and "still running" in again.stderr


def test_behind_a_socks4_proxy_the_command_is_left_alone_and_the_user_is_told():
    done = tapd("--", "env", env={"ALL_PROXY": "socks4://127.0.0.1:1"})
    assert "\nHTTPS_PROXY=" not in done.stdout and "cannot chain to ALL_PROXY" in done.stderr


def test_nothing_is_left_behind_when_nothing_needs_it(upstream):
    port = free_port()
    tapd("--port", port, "--", *CALL)
    assert not is_listening(port)


@linux_only
@pytest.mark.parametrize("victim", ["tapd", "relay"])
def test_the_commands_calls_survive_the_death_of_either_process(upstream, home, victim):
    script = CLIENT + "for _ in sys.stdin: print(call(os.environ['ANTHROPIC_BASE_URL']))"
    with subprocess.Popen([*TAPD, "--", *python(script)], **PIPES, text=True, bufsize=1) as run:
        run.stdin.write("\n")
        assert run.stdout.readline() == "hello\n"
        children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
        [relay] = [pid for pid in map(int, children) if os.getsid(pid) == pid]
        os.kill(run.pid if victim == "tapd" else relay, signal.SIGKILL)
        wait_for(lambda: run.poll() or not os.path.exists(f"/proc/{relay}"))
        heard, said = run.communicate("\n")
    assert heard == "hello\n"
    if victim == "relay":
        assert run.returncode == 0 and "was restarted" in said
    else:
        wait_for(lambda: any(home.glob("sessions/*")) and not any(home.glob("live/*")))
        assert len(turns()) == 2


def test_closed_streams_do_not_disturb_the_relay(upstream):
    assert subprocess.call(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *TAPD, "--", *CALL]) == 0
    assert len(turns()) == 1


def test_tapd_is_an_editors_process_wrapper(upstream, tmp_path):
    (claude := tmp_path / "claude").write_text('#!/bin/sh\nshift; exec "$@"\n')
    claude.chmod(0o755)
    assert tapd(claude, "--verbose", *CALL).stdout == "hello\n"
    assert last_session().client == "claude"


def test_old_sessions_go_only_when_asked(upstream, home):
    def kept_after(*options):
        assert tapd(*options, "--", *CALL).returncode == 0
        return len(list(home.glob("sessions/*.seg")))

    assert [kept_after(), kept_after(), kept_after("--tap-max-traces", 2)] == [1, 2, 2]
    (home / "config.toml").write_text("[retention]\nkeep_sessions = '1'")
    assert kept_after() == 3
    (home / "config.toml").write_text("[retention]\nkeep_sessions = 1")
    assert kept_after() == 1


def test_an_agents_option_given_to_tapd_is_answered_with_the_line_to_type():
    done = tapd("--model", "opus", "-p", "two words")
    assert done.returncode == 2 and "`tapd -- --model opus -p 'two words'`" in done.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_proxy_prints_variables_that_work_and_stops_cleanly(private_upstream, stop):
    port = free_port()
    stale = {**os.environ, "HTTPS_PROXY": f"http://localhost:{port}"}
    command = [*TAPD, "proxy", "--port", str(port)]
    with subprocess.Popen(command, **PIPES, text=True, env=stale) as proxy:
        exports = os.read(proxy.stdout.fileno(), 65536).decode()
        assert subprocess.check_output(["sh", "-c", exports + '"$@"', "sh", *CALL]) == b"hello\n"
        proxy.send_signal(stop)
        assert "1 turn" in proxy.communicate()[1]
    assert proxy.returncode == 0
    assert len(turns()) == 1


def test_bad_options_are_refused_before_the_command_starts():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cases = {
            "in use": f"--port={taken.getsockname()[1]}",
            "cannot intercept": "--intercept=a b",
        }
        for cause, option in cases.items():
            done = tapd(option, "--", "echo", "started")
            assert done.returncode and not done.stdout and cause in done.stderr


def test_nothing_slow_is_imported_before_the_command_starts():
    tapd("ca", "path")
    script = (
        "import os, sys\n"
        "os.posix_spawnp = lambda *_, **__: sys.exit(print(*sys.modules))\n"
        "from tapd.cli import main; sys.argv[1:] = ['--', 'claude']; main()"
    )
    imported = set(subprocess.check_output([TAPD[0], "-c", script], text=True).split())
    assert "tapd.launch.child" in imported
    assert not imported & {"asyncio", "uvloop", "ssl", "cryptography", "sqlite3", "orjson"}
