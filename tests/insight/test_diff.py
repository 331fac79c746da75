from contextlib import closing

import pytest

from tapd.errors import TapdError
from tapd.store.exchange import Exchange
from tapd.store.history import Store
from tests.support.agents import APIS, Agent, every_api
from tests.support.answers import answer
from tests.support.recording import Planter, asking, saying


def outline(changes):
    return [(change["op"], change["path"]) for change in changes]


def words(change):
    return [(p["op"], p["text"]) for p in change["pieces"] if p["op"] in ("added", "removed")]


@every_api
def test_an_ordinary_turn_adds_a_call_and_its_result(api):
    with Agent(api) as agent:
        for _ in range(3):
            agent.step()
    found = answer("diff", "last:3")
    assert found["before"] == f"{agent.id}:2"
    assert outline(found["changes"]) == [("added", "messages[3]"), ("added", "messages[4]")]
    assert found["changes"][1]["label"] == "result of Read src/file2.py"
    assert found["messages"] == {"added": 2, "removed": 0, "edited": 0, "unchanged": 3}


@every_api
def test_changes_to_everything_are_named_in_the_order_of_the_cache(api):
    with Agent(api) as agent:
        agent.step()
        agent.step()
        agent.model = agent.other_model
        agent.system = "You are a reckless engineer."
        agent.tools = {"Read": "Reads a folder.", "Grep": "Searches."}
        agent.parameters = {"temperature": 0}
        agent.history[0] = ("user", "Fix the lexer, please.")
        agent.step()
    changes = answer("diff", "last:2", "last:3")["changes"]
    assert outline(changes)[:-2] == [
        ("edited", "model"),
        ("edited", "tools.Read"),
        ("removed", "tools.Bash"),
        ("added", "tools.Grep"),
        ("edited", f"system[{int(api == 'anthropic')}]"),
        ("added", "parameters.temperature"),
        ("edited", "messages[0]"),
    ]
    assert words(changes[1]) == [("removed", "file"), ("added", "folder")]
    assert words(changes[4]) == [("removed", "careful"), ("added", "reckless")]
    assert words(changes[6]) == [("removed", "parser"), ("added", "lexer")]


def test_billing_lines_and_moved_marks_are_shown_only_on_request():
    with Agent() as agent:
        agent.step()
        agent.step()
    assert answer("diff", "last:2")["noise"] == []
    noise = answer("diff", "last:2", "--noise")["noise"]
    assert [change["why"] for change in noise] == ["billing line", "cache marks"]


def test_a_real_edit_beside_a_billing_line_is_no_noise():
    with Planter() as planted:
        for number in (1, 2):
            system = f"x-anthropic-billing-header: cch={number};\nRule {number}."
            planted.call(asking("Hi", system=system), saying("Hello"))
    assert outline(answer("diff", "last:1", "last:2")["changes"]) == [("edited", "system[0]")]


def test_marks_that_vanish_are_no_noise():
    with Planter() as planted:
        marked = [{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]
        planted.call(asking(marked), saying("Hello"))
        planted.call(asking("Hi", "Hello", "More"), saying("Yes"))
    assert ("removed", "cache marks") in outline(answer("diff", "last:2")["changes"])


def test_messages_dropped_from_the_middle_leave_their_neighbours_alone():
    with Agent() as agent:
        for _ in range(4):
            agent.step()
        del agent.history[1:3]
        agent.history[2] = (*agent.history[2][:3], "text of file 2, shortened")
        agent.step()
    found = answer("diff", "last:4", "last:5")
    assert found["messages"] == {"added": 2, "removed": 2, "edited": 1, "unchanged": 4}
    assert words(found["changes"][2]) == [("added", ", shortened")]


def test_reordered_tools_have_moved():
    with Agent() as agent:
        agent.step()
        agent.tools = dict(reversed(agent.tools.items()))
        agent.step()
    assert answer("diff", "last:2")["changes"][0]["op"] == "moved"


def test_two_sessions_in_different_apis_differ_only_where_their_messages_do():
    with Agent("anthropic") as one, Agent("gemini") as other:
        other.history[0] = ("user", "Fix the lexer, please.")
        for agent in (one, other, one, other):
            agent.step()
    changes = answer("diff", f"{one.id}:2", f"{other.id}:2")["changes"]
    assert outline(each for each in changes if each["section"] in ("messages", "tools")) == [
        ("edited", "messages[0]")
    ]


def test_a_first_turn_is_all_new():
    with Agent() as agent:
        agent.step()
    found = answer("diff", "last:1")
    assert found["before"] is None
    assert {change["op"] for change in found["changes"]} == {"added"}


def test_an_unknown_api_is_an_error_that_points_to_the_raw_request():
    with Planter() as planted:
        planted.call({"model": "m"}, {}, path="/generate", origin="http://localhost:1")
    with pytest.raises(TapdError, match="--raw request"):
        answer("diff", "last:1")


def test_a_block_that_joined_another_message_has_moved():
    with Planter() as planted:
        one, two = ({"type": "text", "text": text} for text in ("One", "Two"))
        apart = [{"role": "user", "content": [block]} for block in (one, two)]
        planted.call(asking(messages=apart), saying("Hello"))
        planted.call(asking([one, two]), saying("Hello"))
    [change] = answer("diff", "last:1", "last:2")["changes"]
    assert (change["op"], change["before"]["index"], change["after"]["block"]) == ("moved", 1, 1)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("edited", [None, 1, 199])
def test_a_long_history_gives_the_same_answers_unread_as_read(api, edited, monkeypatch):
    with Agent(api) as agent:
        for number in range(100):
            agent.history += [("assistant", f"Question {number}?"), ("user", f"Answer {number}.")]
        agent.step()
        if edited:
            agent.history[edited] = ("assistant", "Another question?")
        agent.step()
    with closing(Store()) as store:
        first, second = store.turn("last:1"), store.turn("last:2")
        assert bool(first.abridged(second, 64)) == (edited != 1)
    unread = answer("diff", "last:2", "--noise"), answer("show", "last:2")
    monkeypatch.setattr(Exchange, "abridged", lambda *_: None)
    assert unread == (answer("diff", "last:2", "--noise"), answer("show", "last:2"))
