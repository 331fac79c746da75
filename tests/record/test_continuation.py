import orjson
import pytest
from websockets.extensions.permessage_deflate import PerMessageDeflate
from websockets.frames import Frame, Opcode

from tapd.llm.model import Reply, Text, Usage, plain_text
from tapd.llm.writing import write_events, write_message
from tapd.record import contexts
from tapd.wire.tee import Kind
from tests.support.frames import Relay

PATH = "/v1/responses"


def request(text, after=None, **fields):
    items = [{"role": "user", "content": text}]
    return {"model": "gpt-5", "input": items, "previous_response_id": after, **fields}


def reply(reply_id, text=None):
    return Reply(reply_id, "gpt-5", (Text(text),) if text else (), "end_turn", Usage(5, output=2))


def call(relay, body, answer):
    relay.answer(relay.ask(body, path=PATH), write_message("openai_responses", body, answer))


def said(turn):
    return [plain_text(block) for block in turn.conversation.blocks()]


class Socket:
    def __init__(self, relay):
        self.relay = relay
        self.call = relay.ask(b"", path=PATH, method="GET")
        agreed = {"sec-websocket-extensions": "permessage-deflate"}
        relay.answer(self.call, status=101, headers=agreed, end=None)
        kinds = Kind.REQUEST_DATA, Kind.RESPONSE_DATA
        self._deflate = {kind: PerMessageDeflate(False, False, 15, 15) for kind in kinds}

    def _send(self, kind, value):
        frame = Frame(Opcode.TEXT, orjson.dumps(value))
        data = frame.serialize(mask=kind is Kind.REQUEST_DATA, extensions=[self._deflate[kind]])
        self.relay.send(kind, self.call, data[:3])
        self.relay.send(kind, self.call, data[3:])

    def ask(self, body):
        self._send(Kind.REQUEST_DATA, {"type": "response.create", **body})

    def answer(self, answer, events=slice(None), **fields):
        for event in write_events("openai_responses", {}, answer)[events]:
            self._send(Kind.RESPONSE_DATA, event | fields)


def test_each_response_on_a_socket_is_a_turn_with_its_whole_context():
    relay = Relay()
    socket = Socket(relay)
    for body, answer in [
        (request("rules", generate=False), reply("r0")),
        (request("one", "r0"), reply("r1", "1")),
        (request("two", "r1"), reply("r2", "2")),
    ]:
        socket.ask(body)
        socket.answer(answer)
    socket.ask(request("three", "r2"))
    relay.send(Kind.END, socket.call)
    turns = list(relay.close().turns())
    assert [(turn.row.parent, turn.row.state) for turn in turns] == [
        (None, "complete"),
        (1, "complete"),
        (2, "aborted"),
    ]
    assert said(turns[2]) == ["rules", "one", "1", "two", "2", "three"]
    assert turns[2].request_json["input"] == request("three")["input"]
    assert (turns[1].reply.text, turns[1].request.transport) == ("2", "websocket")


def test_responses_that_interleave_on_a_socket_are_kept_apart():
    relay = Relay()
    socket = Socket(relay)
    socket.ask(request("a", stream_id="a"))
    socket.ask(request("b", stream_id="b"))
    socket.answer(reply("ra", "A"), slice(3), stream_id="a")
    socket.answer(reply("rb", "B"), stream_id="b")
    socket.answer(reply("ra", "A"), slice(3, None), stream_id="a")
    assert [turn.reply.text for turn in relay.close().turns()] == ["A", "B"]


def test_a_gap_in_a_socket_is_reported():
    relay = Relay()
    socket = Socket(relay)
    relay.send(Kind.GAP, socket.call)
    assert "WebSocket went unrecorded" in relay.recording.close()[0]


@pytest.mark.parametrize("same_session", [True, False])
def test_a_context_that_is_no_longer_in_memory_comes_from_the_store(monkeypatch, same_session):
    monkeypatch.setattr(contexts, "_KEPT_CONTEXTS", 1)
    relay = Relay()
    call(relay, request("one"), reply("r1", "1"))
    call(relay, request("unrelated"), reply("r2", "2"))
    if not same_session:
        relay.close()
        relay = Relay()
    call(relay, request("again", "r1"), reply("r3", "3"))
    *_, turn = relay.close().turns()
    assert said(turn) == ["one", "1", "again"]
    assert turn.row.parent == (1 if same_session else None)


def test_a_context_that_was_never_recorded_is_said_to_be_missing():
    relay = Relay()
    call(relay, request("more", "unseen"), reply("r1", "1"))
    assert relay.close().turn(1).lacks == ["the earlier context: reply unseen was not recorded"]
