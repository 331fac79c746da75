"""The commands that answer questions, as a person or a script meets them."""

import os
import pty
import subprocess
import time
from contextlib import suppress

import orjson
import pytest
from click.shell_completion import ShellComplete

from tapd.cli import tapd
from tapd.errors import TapdError
from tapd.record.scribe import Sent
from tests.cli.test_terminal import HOSTILE, is_inert
from tests.support.agents import Agent
from tests.support.answers import answer, prices, printed  # noqa: F401
from tests.support.launching import TAPD
from tests.support.recording import MODEL, Planter, asking, saying
from tests.support.secrets import noise


def at_a_terminal(*words, typed=b""):
    ours, theirs = pty.openpty()
    with subprocess.Popen([*TAPD, *words], stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        os.write(ours, typed)
        output = b""
        with suppress(OSError):
            while data := os.read(ours, 65536):
                output += data
    os.close(ours)
    return output.decode()


def planted(**planting):
    with Agent(**planting) as agent:
        agent.step()
        agent.answer()
    return agent.id


def ids():
    return [session["id"] for session in answer("ls")]


def test_ls_lists_the_newest_first():
    old, new = planted(started=1e9), planted()
    assert ids() == [new, old]
    head, first = printed("ls", "-n", 1).splitlines()
    assert head.split()[:2] == ["ID", "STARTED"]
    assert first.startswith(new) and first.endswith("Fix the parser, please.")


@pytest.mark.parametrize("command", ["ls", "search x", "secrets", "prune --max-size 0"])
def test_an_empty_store_prints_nothing_into_a_pipe(command):
    assert printed(*command.split()) == ""


def test_recorded_escape_codes_reach_no_output():
    evil = f"evil{HOSTILE}"
    with Agent(project=evil, client=evil, command=[evil]) as agent:
        agent.model = MODEL + evil
        agent.tools = {evil: evil, f"unused{evil}": ""}
        agent.history = [("user", evil)]
        for _ in range(3):
            agent.step(evil, {"path": evil}, f"{evil} gh{'p'}_{noise(36)}")
        agent.tools[evil] += "!"
        agent.answer(evil, read=0, trace={"rules": [evil], evil: {evil: evil}})
    for command in (
        *("ls", "show", "show last:4 --full", "diff last:4", "diff last:1", "context --full"),
        *("cache", "stats --by project", "search evil", "secrets", "rm last --dry-run"),
    ):
        for form in ([], ["--json"]):
            output = printed(*command.split(), *form)
            assert "evil" in output and is_inert(output), command
    assert is_inert(printed("stats", "--by", "project", "--csv"))


def test_raw_bodies_are_exact_in_a_pipe_and_safe_at_a_terminal():
    request, response = orjson.dumps(asking("\x9b2J"), option=orjson.OPT_INDENT_2), b"\x1b[2J\xff"
    with Planter() as session:
        session.call(request, response, status=502)
    for part, body in (("request", request), ("response", response)):
        assert subprocess.check_output([*TAPD, "show", "last:1", "--raw", part]) == body
    assert at_a_terminal("show", "last:1", "--raw", "response").strip() == r"\x1b[2J\xff"


def test_a_terminal_gets_colour_and_the_start_of_a_long_result(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    with Agent() as agent:
        agent.step(result="line\n" * 100)
        agent.answer()
    shown = at_a_terminal("show", "last:2")
    assert "\x1b[" in shown and "88 more lines" in shown
    assert printed("show", "last:2").count("line\n") == 100


def test_diff_marks_words_in_a_pipe_and_folds_the_rest():
    with Agent() as agent:
        for day in ("Monday", "Tuesday"):
            agent.system = "rule\n" * 20 + f"Today is {day}."
            agent.step()
    output = printed("diff", "last:2")
    assert "  ~ Today is [-Monday-]{+Tuesday+}.\n" in output
    assert "… 17 unchanged lines" in output and "cch=" not in output


def test_a_gateway_turn_shows_its_trace_and_what_the_gateway_changed():
    stages = [{"name": "upstream", "start_ms": 0, "ms": 12.0}]
    with Planter(mode="gateway") as session:
        body = orjson.dumps(asking("Hi", system="Be brief."))
        sent = Sent(session.now, "POST", "https://upstream.test", "/v1/messages", [], body)
        attempt = session.scribe.begin(sent, upstream=True)
        session.scribe.finish(attempt, session.now, "timed out")
        call = session.begin(asking("Hi"))
        trace = {"rules": ["brevity"], "stages": stages}
        session.scribe.finish(call, session.now, "timed out", trace=trace, attempts=[attempt])
    [change] = answer("diff", "last:1")["gateway"]["changes"]
    assert (change["op"], change["path"]) == ("added", "system[0]")
    assert "as received → as sent" in printed("diff", "last:1")
    shown = printed("show", "last:1")
    assert all(each in shown for each in ("brevity", "upstream.test", "12ms"))
    assert printed("show", "last:1", "--raw", "request", "--upstream") == body.decode()


@pytest.mark.parametrize(
    ("command", "fix"),
    [
        ("show nope", "tapd ls"),
        ("show last:9", "turns 1 to 2"),
        ("diff last", "SESSION:N"),
        ("cache last:1", "without"),
        ("stats --since 1/2/26", "year first"),
        ("stats --since today --until yesterday", "swap"),
        ("prune", "--older-than"),
        ("rm last nope", "tapd ls"),
    ],
)
def test_a_mistake_gets_one_line_with_the_fix_and_costs_nothing(command, fix):
    session = planted()
    with pytest.raises(TapdError, match=fix) as caught:
        printed(*command.split())
    assert "\n" not in str(caught.value) and ids() == [session]


def test_the_shell_completes_commands_sessions_and_turns():
    def offers(*words):
        shell = ShellComplete(tapd, {}, "tapd", "_TAPD_COMPLETE")
        return [item.value for item in shell.get_completions(list(words[:-1]), words[-1])]

    session = planted()
    assert offers("se") == ["search", "secrets"]
    assert offers("show", "") == ["last", session]
    assert offers("diff", "last:") == ["last:1", "last:2"]


def test_rm_asks_at_a_terminal_and_frees_the_index(home):
    session = planted()
    assert session in at_a_terminal("rm", "last", typed=b"n\n") and ids() == [session]
    assert "Deleted 1 session" in at_a_terminal("rm", "last", typed=b"y\n")
    assert ids() == answer("search", "parser") == list((home / "sessions").iterdir()) == []


def test_prune_takes_the_idle_and_leaves_the_running():
    old, recent = planted(started=time.time() - 40 * 86400), planted()
    with Planter(started=1e9) as running:
        running.call(asking("Hi"), saying("Hello"))
        chosen = answer("prune", "--older-than", "30d", "--dry-run")["sessions"]
        assert [each["id"] for each in chosen] == [old] and len(ids()) == 3
        printed("prune", "--older-than", "30d")
        assert ids() == [recent, running.id]
        assert answer("prune", "--max-size", "0")["freed_bytes"] > 0
        with pytest.raises(TapdError, match="still being recorded"):
            printed("rm", running.id)
        assert ids() == [running.id]


@pytest.mark.parametrize(
    ("style", "expected"),
    [("text", "2,048 in"), ("json", '"turn":1'), ("trace", '"statusCode":200')],
)
def test_tail_prints_a_call_as_it_ends_and_stops_cleanly(style, expected):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*TAPD, "tail", "--format", style], **pipes) as tail:
        try:
            tail.stderr.readline()
            planted()
            assert expected in tail.stdout.readline()
        finally:
            tail.terminate()
        assert tail.wait() == 0


def test_json_nested_as_deep_as_can_be_read_is_answered_about():
    call = {"type": "tool_use", "id": "1", "name": "Deep", "input": "@"}
    request = orjson.dumps(asking("Hi", [call], "More", metadata="@"))
    with Planter() as session:
        session.call(request.replace(b'"@"', b"[" * 500 + b"]" * 500), saying("Hello"))
    for command in ("show last:1 --full", "diff last:1", "context --full"):
        assert "Deep" in printed(*command.split()) and "Deep" in printed(*command.split(), "--json")


def test_a_damaged_turn_does_not_withhold_the_answers_about_its_session(home):
    with Agent() as agent:
        agent.step()
        agent.step()
        start = (home / "sessions" / f"{agent.id}.seg").stat().st_size
        agent.answer(read=0)
    with (home / "sessions" / f"{agent.id}.seg").open("r+b") as segment:
        segment.seek(start + 30)
        segment.write(b"damage")
    assert answer("context")["window"]["turn"] == 2
    assert [miss["cause"] for miss in answer("cache")] == ["unknown"]
    with pytest.raises(TapdError, match="fsck"):
        printed("show", "last:3")


def test_export_takes_json_as_the_other_commands_do():
    with Agent() as agent:
        agent.step()
    assert answer("export", "last") == orjson.loads(printed("export", "last", "--format", "json"))
