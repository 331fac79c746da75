from tests.support.agents import Agent, every_api
from tests.support.answers import answer
from tests.support.recording import Planter, asking, saying, sse, streaming


def loops():
    return [(loop["kind"], loop["turns"]) for loop in answer("show", "last")["loops"]]


@every_api
def test_a_turn_shows_the_incoming_result_and_the_reply_but_no_echo(api):
    with Agent(api) as agent:
        agent.step()
        agent.step(result="the second file")
        agent.answer("Fixed.")
    turn = answer("show", "last:3")
    assert [(b["label"], b["text"]) for b in turn["sent"]] == [
        ("result of Read src/file2.py", "the second file")
    ]
    assert [block["text"] for block in turn["reply"]] == ["Fixed."]
    assert len(answer("show", "last:3", "--full")["sent"]) >= 8


def test_a_new_message_is_shown_when_the_oldest_were_dropped_for_it():
    with Planter() as planted:
        planted.call(asking("one", "1", "two", "2", "three"), saying("the third answer"))
        planted.call(asking("two", "2", "three", "the third answer", "four"), saying("4"))
    assert answer("show", "last:2")["sent"][-1]["text"] == "four"


def test_a_reply_in_progress_is_shown_so_far():
    with Planter() as planted:
        call = planted.begin(asking("Hi"))
        call.answer.begin(200, [("content-type", "text/event-stream")], planted.now)
        call.answer.receive(sse(streaming("Hello there, and ")[:3]), planted.now)
        planted.scribe.show(call)
        planted.scribe.writer.flush()
        turn = answer("show", "last:1")
    assert turn["state"] == "pending" and turn["reply"][0]["text"].startswith("Hello")


@every_api
def test_a_retry_loop_and_a_call_repeated_to_no_effect_are_flagged(api):
    with Agent(api) as agent:
        agent.step()
        for _ in range(3):
            agent.fail()
        agent.step()
        for run in range(3):
            agent.step("Bash", {"command": "pytest"}, f"1 failed in 0.{run}s")
        agent.answer()
    assert loops() == [("retries", [2, 3, 4, 5]), ("repeated_call", [6, 7, 8])]


def test_one_retry_and_a_poll_that_makes_progress_are_no_loops():
    with Agent() as agent:
        agent.fail()
        for done in range(5):
            agent.step("Bash", {"command": "status"}, f"{done} jobs done")
        agent.answer()
    assert loops() == []


def test_two_calls_that_take_turns_to_the_end_are_one_loop():
    with Agent() as agent:
        for _ in range(3):
            agent.step("Read", {"path": "a"}, "same")
            agent.step("Bash", {"command": "make"}, "error")
    assert loops() == [("repeated_call", [1, 2, 3, 4, 5, 6])]
