from datetime import date

import pytest

from tapd.playback.replay.noise import Noise
from tests.support.playback import ask, player, reply_of
from tests.support.recording import Planter, asking, saying, streaming
from tests.support.secrets import noise

ONE, TWO = "0b42856b-5220-4af8-9bc5-9617945a8f0c", "c1160b46-8f33-489b-8ae4-7f3d89f39188"
TODAY = date.today()
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}


def call(call_id, command="make"):
    return {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": command}}


def result(call_id, output, **more):
    return {"type": "tool_result", "tool_use_id": call_id, "content": output, **more}


def output(text):
    return asking("go", [call("a")], [result("a", text)])


def system(text):
    return asking("go", system=text)


def both(first, second):
    return asking("go", [call("a", "ls"), call("b", "pwd")], [result(*first), result(*second)])


def tool(name, description="Does it."):
    return {"name": name, "description": description, "input_schema": {"type": "object"}}


def key(seed):
    return "_".join(["ghp", noise(36, seed=seed)])


NOISE = [
    (system, "x-anthropic-billing-header: cch=1;\nHi", "x-anthropic-billing-header: cch=2;\nHi"),
    (system, "Today's date is 2024-03-01.", "Today's date is 2025-11-30."),
    (system, "Today's date: Mon Jan 04 2021\n", "Today's date: Fri Mar 05 2021\n"),
    (system, "Current time: 2021-01-04T10:00:01Z", "Current time: 2022-02-05T11:30:09.5+01:00"),
    (system, "Date: 4 January 2021", "Date: 17 May 2022"),
    (system, f"Session {ONE}", f"Session {TWO}"),
    (asking, "Today's date is Monday, January 4, 2021.", "Today's date is Friday, May 7, 2021."),
    (asking, "<current_date>2021-01-04</current_date>", "<current_date>2021-06-14</current_date>"),
    (lambda each: asking(f"<system-reminder>{each}</system-reminder>"), ONE, TWO),
    (asking, f"use {key(1)}", f"use {key(1)}"),
    (asking, f"use {key(1)}", f"use {key(2)}"),
    (output, "Wall time: 0.1 seconds\nok", "Wall time: 12.0312 seconds\nok"),
    (output, "3 passed in 0.41s", "3 passed in 1.02s"),
    (output, "real\t0m0.571s\nuser\t0m0.160s", "real\t1m2.001s\nuser\t0m0.300s"),
    (output, "✓ adds (12 ms)\nok  \tshop/cart\t0.012s", "✓ adds (7 ms)\nok  \tshop/cart\t0.4s"),
    (output, '{"chunk_id":"123456"}', '{"chunk_id":"abcdef"}'),
    (output, '{"wall_time_seconds":0.1}', '{"wall_time_seconds":2e-05}'),
    (output, "agentId: add6722a5e, at add6722a5e.out", "agentId: a0c1f9b27d, at a0c1f9b27d.out"),
    (output, f"/tmp/{ONE}/x /tmp/tmpab_d1234 PID: 77", f"/tmp/{TWO}/x /tmp/tmp9zk2qq0w PID: 1234"),
    (output, f"{TODAY} 10:00:01,120 started", f"{TODAY} 17:45:09,007 started"),
    (lambda each: output(f"4096 {TODAY:%b} {TODAY.day:2} {each} src"), "10:00", "11:07"),
    (output, "Found:\nsrc/b.py\na.py\nsrc/c.py", "Found:\nsrc/c.py\nsrc/b.py\na.py"),
    (output, "b.py:1:x\nb.py:7:y\na.py:3:x y\n", "a.py:3:x y\nb.py:1:x\nb.py:7:y\n"),
    (lambda each: output(f"In background with ID: {each}. See {each}.out"), "bqwertyu", "basdfghj"),
    (lambda each: asking("go", metadata={"user_id": each}), "a", "b"),
    (lambda each: asking("go", [call(each)], [result(each, "x")]), "a", "b"),
    (lambda each: asking([{"type": "text", "text": "go", **each}]), {}, CACHE_MARK),
    (lambda each: both(*each), [("a", "1"), ("b", "2")], [("b", "2"), ("a", "1")]),
    (lambda each: asking("go", tools=list(map(tool, each))), "ab", "ba"),
    (lambda each: asking("go", tools=[tool("a", f"The current year is {each}.")]), 2021, 2022),
]

CONTENT = [
    (asking, "What is 2 + 2?", "What is 2 + 3?"),
    (asking, "What happened on 2024-03-01?", "What happened on 2024-03-02?"),
    (asking, f"Book it for {TODAY} 10:00", f"Book it for {TODAY} 11:00"),
    (asking, f"Cancel order {ONE}", f"Cancel order {TWO}"),
    (asking, "It took 30s. Why?", "It took 90s. Why?"),
    (system, "Be brief.", "Be thorough."),
    (system, "The deadline is 2024-03-01.", "The deadline is 2024-04-01."),
    (output, "3 passed in 0.41s", "2 passed in 0.41s"),
    (output, "timeout = 30s", "timeout = 60s"),
    (output, "expires in 30s", "expires in 60s"),
    (output, "const time = 30s;", "const time = 60s;"),
    (output, "duration_ms = 300", "duration_ms = 500"),
    (output, "sleep(5s)", "sleep(9s)"),
    (output, "born 1990-01-01 10:00", "born 1990-01-01 11:00"),
    (output, f"owner {ONE}", f"owner {TWO}"),
    (output, f"GET /orders/{ONE}", f"GET /orders/{TWO}"),
    (output, "task_id: 1000001", "task_id: 1000002"),
    (output, "task_id: 100001", "task_id: 100002"),
    (output, "lock()\nwrite()", "write()\nlock()"),
    (output, "a.py:x\na.py:y", "a.py:y\na.py:x"),
    (output, "src/tmpl_header1", "src/tmpl_footer1"),
    (lambda each: asking("go", model=each), "claude-sonnet-4-5", "claude-haiku-4-5"),
    (lambda each: asking("go", temperature=each), 0, 1),
    (lambda each: asking("go", tools=[tool(each)]), "a", "b"),
    (lambda each: asking("go", [call("a", each)], [result("a", "x")]), "ls", "rm"),
    (lambda each: asking("go", [call("a")], [result("a", "x", is_error=each)]), False, True),
    (lambda each: both(*each), [("a", "1"), ("b", "2")], [("b", "1"), ("a", "2")]),
    (lambda each: asking(each, "ok", "go on"), "first", "other"),
]


def replayed(recorded, live):
    with Planter() as planted:
        planted.call(recorded, saying("as recorded"))
    return ask(player(), live)


@pytest.mark.parametrize(("request_with", "before", "after"), NOISE)
def test_what_changes_between_runs_is_seen_through(request_with, before, after):
    assert reply_of(replayed(request_with(before), request_with(after))).text == "as recorded"


@pytest.mark.parametrize(("request_with", "before", "after"), CONTENT)
def test_a_request_that_really_differs_gets_no_answer(request_with, before, after):
    assert replayed(request_with(before), request_with(after)).status == 400


def test_requests_that_differ_only_in_noise_each_get_their_own_answer():
    with Planter() as planted:
        for number in (1, 2, 3):
            planted.call(output(f"took {number}s"), saying(f"answer {number}"))
    playing = player()
    said = [reply_of(ask(playing, output(f"took {number}s"))).text for number in (3, 9, 9)]
    assert said == ["answer 3", "answer 1", "answer 2"]


def test_each_message_is_cleaned_once_however_often_it_is_resent(monkeypatch):
    cleaned, clean = [], Noise.in_speech
    monkeypatch.setattr(Noise, "in_speech", lambda *given: cleaned.append(1) or clean(*given))
    history = [f"message {number}" for number in range(79)]
    requests = [asking(*history[:end]) for end in range(1, 80, 2)]
    with Planter() as planted:
        for request in requests:
            planted.call(request, saying("ok"))
    playing = player()
    assert {ask(playing, request).status for request in requests} == {200}
    assert len(cleaned) == len(history)


@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize(
    ("notice", "recorded", "live"),
    [
        ("Command running in background with ID: {}", "b7k2m9x1q", "b0z4w8p3r"),
        ("Process running with session ID {}", "48211", "9034"),
        ("Saved in /tmp/{}/out.txt", ONE, TWO),
    ],
)
def test_a_reply_names_the_id_that_this_run_made(notice, recorded, live, streamed):
    def requests(name):
        started = ["go", [call("a")], [result("a", notice.format(name))]]
        stopped = [*started, [call("b", f"kill {name}")], [result("b", f"Stopped {name}")]]
        return [asking(*messages, stream=streamed) for messages in (started, stopped)]

    parts = "kill ", recorded[:3], recorded[3:], " 148211"
    with Planter() as planted:
        first, second = requests(recorded)
        planted.call(first, streaming(*parts) if streamed else saying("".join(parts)))
        planted.call(second, streaming("done") if streamed else saying("done"))
    playing = player()
    said = [reply_of(ask(playing, request)).text for request in requests(live)]
    assert said == [f"kill {live} 148211", "done"]
