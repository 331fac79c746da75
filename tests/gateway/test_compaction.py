import openai
import pytest
from openai.types.responses import ResponseCompactionItem

from tests.support.gateway import CLAUDE, RESPONSES
from tests.support.policies import always, assistant, engine, user
from tests.support.provider import message, whole

HISTORY = [user("Fix the cart"), assistant("I looked at cart.py")]
COMPACT = f"{RESPONSES}/compact"


def test_a_compacted_history_goes_on_from_the_models_summary(gateway, provider):
    provider.will_say(message("The cart is half fixed."), message("Next"), message("Next"))
    compacted = gateway.openai.responses.compact(model=CLAUDE, input=HISTORY)
    assert "summary" in provider.last["messages"][-1]["content"][0]["text"]
    assert (compacted.object, compacted.usage.output_tokens) == ("response.compaction", 7)
    assert [item.type for item in compacted.output] == ["message", "compaction"]
    items = [item.model_dump(exclude_unset=True, warnings=False) for item in compacted.output]
    for going_on in {"input": items}, {"input": "Go on", "previous_response_id": compacted.id}:
        gateway.openai.responses.create(model=CLAUDE, **going_on)
        [turn] = provider.last["messages"]
        assert turn["content"][0]["text"] == "Fix the cart"
        assert turn["content"][1]["text"].endswith("\n\nThe cart is half fixed.")


def test_a_trigger_is_answered_with_one_compaction_item(gateway, provider, stream):
    provider.will_say(message("The cart is half fixed."))
    tools = [{"type": "function", "name": "read"}]
    items = [*HISTORY, {"type": "compaction_trigger"}]
    answer = gateway.ask(RESPONSES, input=items, tools=tools, stream=stream)
    [item] = (answer.events[-1]["response"] if stream else answer.body)["output"]
    assert ResponseCompactionItem(**item).encrypted_content.endswith("The cart is half fixed.")
    assert provider.last["tool_choice"] == {"type": "none"}
    if stream:
        assert [e["item"] for e in answer.events if e["type"].endswith("item.done")] == [item]


@pytest.mark.parametrize("reply", [message("The cart is", stop="max_tokens"), message()])
def test_no_history_is_given_up_for_half_a_summary(gateway, provider, reply):
    provider.will_say(reply, reply, reply)
    with pytest.raises(openai.InternalServerError, match="no whole summary"):
        gateway.openai.responses.compact(model=CLAUDE, input=HISTORY)


def test_an_upstream_with_responses_compacts_by_itself_without_a_policys_format(start, provider):
    gateway = start("openai", policies=engine(always("response_format: json_object")))
    provider.will_say(whole(reply := {"id": "r", "object": "response.compaction", "output": []}))
    assert gateway.call(COMPACT, asked := {"model": "gpt-5", "input": HISTORY}).body == reply
    assert (provider.received[0].path, provider.last) == (COMPACT, asked)
