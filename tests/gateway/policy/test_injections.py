import asyncio

import pytest

from tapd.gateway.policy.watching import LEDGER_FILE, watch_policies
from tests.support.policies import (
    ASK,
    ASK_WITH_HINT,
    HINT,
    HOOKS,
    always,
    assistant,
    decide,
    engine,
    rules,
    sent,
    tool_round,
    user,
)

X = always("inject_prompt: X")
SYSTEM = always("inject_prompt: {text: X, at: system}")


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Hi", "Hi\n\nX"),
        ("TODO: shop", "TODO: shop\n\nX"),
        ("```py\na\n```\nb\n```\nc\n```\nd", "```py\na\n```\nb\n```\nc\n```\n\nX\nd"),
        ("```py\n  a  # TODO: b\n```", "```py\n  a  # TODO: b\n  # X\n```"),
        ("// TODO: a\r\nb", "// TODO: a\n// X\r\nb"),
        (" {/* TODO: a */}\nb", " {/* TODO: a */}\n {/* X */}\nb"),
        ("/*\n * TODO: a\n */", "/*\n * TODO: a\n * X\n */"),
        ('```js\na = "// TODO: b"\n```', '```js\na = "// TODO: b"\n```\n\nX'),
        ("<PRE>a # TODO: b<SUF><MID>", "X\n\n<PRE>a # TODO: b<SUF><MID>"),
    ],
)
def test_anchors(prompt, expected):
    assert sent(engine(X), user(prompt)) == [user(expected)]


@pytest.mark.parametrize(("at", "ending"), [("code", "\n\nX\nb"), ("end", "\nb\n\nX")])
def test_a_rule_may_name_its_anchor(at, ending):
    code = "```py\n# TODO: a\n```"
    policies = engine(always(f"inject_prompt: {{text: X, at: {at}}}"))
    assert sent(policies, user(f"{code}\nb")) == [user(code + ending)]


def test_only_the_last_user_turn_gets_text_even_before_a_prefill():
    history = [user("# TODO: a"), assistant(), user("b"), assistant("{")]
    assert sent(engine(X), *history) == [*history[:2], user("b\n\nX"), history[3]]


def test_a_plain_input_stays_plain():
    assert sent(engine(), api="openai_responses", input=ASK) == ASK_WITH_HINT


def test_text_goes_at_the_end_of_each_kind_of_system_prompt():
    marked = {"type": "text", "text": "S", "cache_control": {"type": "ephemeral"}}
    anthropic = decide(engine(SYSTEM), user("a"), api="anthropic", system=[marked]).request
    assert anthropic["system"] == [marked, {"type": "text", "text": "X"}]
    responses = decide(engine(SYSTEM), user("a"), api="openai_responses", instructions="S").request
    assert responses["instructions"] == "S\n\nX"
    assert sent(engine(SYSTEM), user("a")) == [{"role": "system", "content": "X"}, user("a")]
    assert sent(engine(SYSTEM), {"role": "developer", "content": "S"})[0]["content"] == "S\n\nX"


def test_text_follows_all_the_results_of_parallel_calls(api):
    history = [user("# TODO: a"), *tool_round(api, 1)]
    expected = [*history, user("X")]
    if api == "anthropic":
        expected = [*history[:2], user([*history[2]["content"], {"type": "text", "text": "X"}])]
    assert sent(engine(X), *history, api=api) == expected


def test_each_call_of_a_long_loop_extends_the_last_through_reloads(api):
    policies, history, before = engine(), [user(ASK)], []
    reloads = {5: HOOKS.replace(HINT, "Reworded."), 9: "", 14: X}
    for number in range(20):
        policies.rules = rules(reloads[number]) if number in reloads else policies.rules
        assert policies
        now = sent(policies, *history, api=api)
        assert now[: len(before)] == before
        history, before = history + tool_round(api, number), now
    assert [str(before).count(text) for text in (HINT, "Reworded.", "'X'")] == [1, 1, 1]


def test_moved_cache_marks_and_another_form_of_content_change_no_place():
    policies = engine()
    marked = user([{"type": "text", "text": ASK, "cache_control": {"type": "ephemeral"}}])
    assert sent(policies, marked, api="anthropic")[0]["content"][0]["text"] == ASK_WITH_HINT
    later = sent(policies, user(ASK), assistant(), user("Why?"), api="anthropic", system="New")
    assert later == [user(ASK_WITH_HINT), assistant(), user("Why?")]


def test_new_code_gets_the_text_again():
    policies = engine()
    sent(policies, user(ASK))
    assert sent(policies, user(ASK), assistant(), user(ASK))[::2] == [user(ASK_WITH_HINT)] * 2


def test_interleaved_conversations_with_one_opening_keep_their_own_text():
    policies, old = engine(X), [user("Hi"), assistant("Old"), user("a")]
    sent(policies, old[0])
    first = sent(policies, *old)
    policies.rules = rules(always("inject_prompt: Y"))
    assert sent(policies, user("Hi")) == [user("Hi\n\nY")]
    assert sent(policies, *old, assistant(), user("b"))[:3] == first
    assert sent(policies, user("Hi"), assistant("New"), user("a"))[0] == user("Hi\n\nY")


def test_models_and_callers_do_not_share_text():
    policies = engine("- {name: a, when: {model: one}, then: {inject_prompt: X}}")
    sent(policies, user("Hi"), model="one")
    sent(policies, user("Hi"), model="two")
    later = user("Hi"), assistant(), user("a")
    assert sent(policies, *later, model="one")[0] == user("Hi\n\nX")
    assert sent(policies, *later, model="two")[0] == user("Hi")
    assert sent(policies, *later, model="one", caller="other")[0] == user("Hi")


def test_an_edited_message_loses_its_text_and_those_before_it_do_not():
    policies, history = engine(X), []
    for number in range(15):
        history += user(f"u{number}"), assistant()
        sent(policies, *history[:-1])
    history[4] = user("edited")
    texts = [each["content"] for each in sent(policies, *history, user("new"))[:6:2]]
    assert texts == ["u0\n\nX", "u1\n\nX", "edited"]


def test_a_reworded_system_text_leaves_the_system_prompt_as_it_was():
    policies = engine(SYSTEM)
    first = sent(policies, user("a"))
    policies.rules = rules(SYSTEM.replace("X", "Y"))
    assert sent(policies, user("a"), assistant(), user("b")) == [
        *first,
        assistant(),
        user("b\n\nY"),
    ]


def test_the_ledger_is_saved_without_the_conversation(tmp_path):
    first, second, file = engine(), engine(""), tmp_path / "ledger"
    file.write_text("damaged")
    sent(first, user(ASK))
    first.ledger.save(file)
    second.ledger.load(file)
    assert sent(second, user(ASK), assistant(), user("b"))[0] == user(ASK_WITH_HINT)
    assert "Improve" not in file.read_text()


def test_the_ledgers_file_grows_only_by_news_and_can_be_shortened(tmp_path):
    first, second, file = engine(), engine(""), tmp_path / "ledger"
    for prompt in (ASK, f"{ASK}!"):
        sent(first, user(prompt))
        size = first.ledger.save(file)
    sent(first, user(ASK))
    assert (first.ledger.save(file), file.stat().st_size) == (0, size)
    assert first.ledger.shorten(file) < size
    second.ledger.load(file)
    assert sent(second, user(ASK), assistant(), user("b"))[0] == user(ASK_WITH_HINT)


def test_injections_are_on_disk_before_the_gateway_stops(tmp_path):
    (tmp_path / "rules.yaml").write_text(HOOKS)
    after_a_crash = engine("")

    async def serve():
        async with watch_policies(tmp_path, print, tmp_path) as policies, asyncio.timeout(20):
            sent(policies, user(ASK))
            while not after_a_crash.ledger:
                await asyncio.sleep(0.02)
                after_a_crash.ledger.load(tmp_path / LEDGER_FILE)

    asyncio.run(serve())
    assert sent(after_a_crash, user(ASK), assistant(), user("b"))[0] == user(ASK_WITH_HINT)
