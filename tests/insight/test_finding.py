import re
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapd.gateway.recording import REMOVED_KEY
from tapd.insight.finding import find
from tapd.store.history import Store
from tests.support.agents import Agent, every_api
from tests.support.answers import answer, printed
from tests.support.secrets import noise

TOKEN, OTHER_TOKEN = ("gh" + "p_" + noise(36, seed=seed) for seed in (1, 2))


@every_api
def test_text_is_found_once_at_the_turn_that_first_had_it(api):
    with Agent(api) as agent:
        agent.step()
        agent.step(result="x " * 500 + "def parse_args(): # 解析命令行参数 --dry-run")
        agent.step()
        agent.answer("All good.")
    for typed, turn, kind in [
        ("parse_args", 3, "tool_result"),
        ("命令", 3, "tool_result"),
        ("--dry-run", 3, "tool_result"),
        ("src/file2.py", 2, "tool_call"),
        ("ALL GOOD", 4, "text"),
    ]:
        [hit] = answer("search", typed)
        assert (hit["session"], hit["turn"], hit["kind"]) == (agent.id, turn, kind)
        assert hit["snippet"][slice(*hit["match"])].lower() == typed.lower()


def test_any_text_is_a_valid_query():
    with Agent() as agent:
        agent.step()

    @given(st.lists(st.sampled_from([*"\"'*^:(){}-+\\%\0 \udc80", "AND", "NEAR", "Fix", "-h"])))
    def check(parts):
        assert printed("search", "--json", "--", "".join(parts)).startswith("[")

    check()


def test_hits_can_be_limited_and_kept_to_one_session():
    for _ in range(3):
        with Agent() as agent:
            agent.step()
    assert len(answer("search", "parser", "--limit", 2)) == 2
    assert len(answer("search", "parser", "--limit", 0)) == 3
    assert [hit["session"] for hit in answer("search", "parser", "--session", "last")] == [agent.id]


@every_api
def test_a_secret_is_listed_once_with_the_tool_result_that_carried_it(api):
    with Agent(api) as agent:
        agent.step(given={"path": ".env"}, result=f"GITHUB={TOKEN}")
        agent.step(headers={"authorization": f"Bearer {noise(40)}"})
        agent.answer(f"A token looks like {OTHER_TOKEN}")
    [secret] = answer("secrets")
    assert "github" in secret["kind"] and len(secret["fingerprint"]) == 8
    assert (secret["turn"], secret["tool"], secret["source"]) == (2, "Read", "result of Read .env")
    assert len(secret["sightings"]) == 1
    assert TOKEN not in printed("secrets")


def test_one_secret_in_two_sessions_is_one_entry_that_starts_with_the_first():
    for started in (1e9, 2e9):
        with Agent(started=started) as agent:
            agent.history = [("user", f"Push with {TOKEN}")]
            agent.step()
    [secret] = answer("secrets")
    assert (secret["timestamp"][:4], secret["source"]) == ("2001", "a user message")
    assert len(secret["sightings"]) == 2
    assert answer("secrets", agent.id)[0]["session"] == agent.id


def test_an_identifier_of_common_words_opens_only_the_turns_that_have_it():
    with Agent() as agent:
        for number in range(9):
            agent.step(result=f"{number}: read the file" if number else "/a/lib/_Read_Files.py")
    opened = []
    with closing(Store()) as store:
        [hit] = find(store, "read_file", on_progress=opened.append)
    assert (hit["turn"], opened) == (2, [0])


def test_a_turn_is_looked_up_by_an_index_however_large_the_store():
    with Agent() as agent:
        agent.step()
    asked = []
    with closing(Store()) as store:
        store.catalog.db.set_trace_callback(asked.append)
        store.turn(f"{agent.id}:last")
        plans = [store.query(f"EXPLAIN QUERY PLAN {sql}") for sql in asked[:] if "SELECT" in sql]
    steps = [step[-1] for plan in plans for step in plan]
    assert steps and not [step for step in steps if re.match(r"SCAN (t|spend)\b|.*AUTOMATIC", step)]


@pytest.mark.parametrize(
    "typed", ["UserName", "username", "user", "Name", "URL", "Base64String", "Server", "ById"]
)
def test_each_part_of_a_camel_case_name_is_found(typed):
    with Agent() as agent:
        agent.step(result="getUserName(parseURL, toBase64String, HTTPServer, findById)")
        agent.step()
    assert [hit["turn"] for hit in answer("search", typed)] == [2]


@every_api
def test_a_system_prompt_that_keeps_changing_is_found_only_for_its_new_words(api):
    with Agent(api) as agent:
        for hour in ("nine", "ten", "eleven"):
            agent.system = f"You are a careful engineer. The hour is {hour}."
            agent.step()
    turns = {q: [hit["turn"] for hit in answer("search", q)] for q in ("careful", "hour ten")}
    assert turns == {"careful": [1], "hour ten": [2]}
    assert answer("search", "header") == []


def test_a_providers_key_that_went_through_the_gateway_is_listed():
    for mode in ("forward", "gateway"):
        with Agent(mode=mode) as agent:
            agent.step(given={"path": ".env"}, result=f"KEY={REMOVED_KEY.decode()}")
            agent.step()
    [secret] = answer("secrets")
    assert (secret["kind"], secret["tool"]) == ("provider-key", "Read")
    assert [(each["session"], each["turn"]) for each in secret["sightings"]] == [(agent.id, 2)]
