import random

import pytest

from tapd.llm.dialects.reading import arguments
from tapd.llm.model import Thinking, ToolCall
from tests.support.replies import CORPUS, Exchange, cut, digests, read_request
from tests.support.shared import needs_shared

pytestmark = needs_shared


def name_of(path):
    return f"{path.parent.name}/{path.name.removesuffix('.meta.json')}"


STREAMS = [path for path in CORPUS if name_of(path).endswith("_stream")]


@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_exchange_reads_as_expected(path):
    exchange = Exchange(path)
    reply = exchange.reply()
    conversation = read_request(exchange.dialect.name, exchange.request, exchange.path)
    counts = ("input", "cache_read", "cache_write", "output", "reasoning")
    expected = exchange.meta["expect"]
    assert expected == {
        "model": reply.model or conversation.model,
        **{name: getattr(reply.usage, name, 0) for name in counts},
        "text": reply.text,
        "tool_calls": [{"name": call.name, "input": call.input} for call in reply.tool_calls],
    }
    assert bool(reply.error) == ("error" in path.name)
    assert reply.stop or reply.error
    assert conversation.messages


@pytest.mark.parametrize("path", STREAMS, ids=name_of)
def test_stream_folds_alike_however_it_is_split(path):
    exchange = Exchange(path)
    body, whole = exchange.body, exchange.fold()
    assert whole.finished
    chance = random.Random(0)
    splits = [range(3000), [chance.randrange(len(body)) for _ in range(len(body) // 50)]]
    for places in splits:
        pieces = cut(body, places)
        assert b"".join(event.raw for event in exchange.events(pieces)) == body
        assert exchange.fold(pieces).message == whole.message


@pytest.mark.parametrize("path", STREAMS, ids=name_of)
def test_deltas_add_up_to_the_reply(path):
    folded = Exchange(path).fold()
    reply = folded.reply
    thinking = "".join(block.text for block in reply.blocks if isinstance(block, Thinking))
    assert "".join(folded.streamed("text")) == reply.text
    assert "".join(folded.streamed("thinking")).replace("\n", "") == thinking.replace("\n", "")
    assert folded.opened == [(call.id, call.name) for call in reply.tool_calls]
    inputs = [arguments(text) for text in folded.streamed("tool_input")]
    assert all(call.input in inputs for call in reply.tool_calls)
    assert len(inputs) <= sum(isinstance(block, ToolCall) for block in reply.blocks)


RESEND = {
    "anthropic": lambda reply: {"messages": [{"role": "assistant", "content": reply["content"]}]},
    "openai_chat": lambda reply: {"messages": [reply["choices"][0]["message"]]},
    "openai_responses": lambda reply: {"input": reply["output"]},
    "gemini": lambda reply: {"contents": [reply["candidates"][0]["content"]]},
    "bedrock_converse": lambda reply: {"messages": [reply["output"]["message"]]},
}


@pytest.mark.parametrize("path", STREAMS, ids=name_of)
def test_reply_keeps_its_digests_when_sent_back(path):
    exchange = Exchange(path)
    folded, name = exchange.fold(), exchange.dialect.name
    resent = read_request(name, RESEND[name](folded.message))
    assert digests(resent.blocks()) == digests(folded.reply.blocks)
