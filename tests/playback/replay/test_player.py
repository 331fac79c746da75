import asyncio

import orjson
import pytest

from tapd.llm.model import Reply, Text, Usage
from tapd.llm.writing import write_reply
from tapd.playback.replay import ordering
from tests.support.playback import ask, asked, body_of, player, reply_of
from tests.support.recording import Planter, asking, saying, sse, streaming
from tests.support.secrets import noise

OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
RESPONSES = {"path": "/v1/responses", "origin": "https://api.openai.com"}


def test_a_stream_comes_back_byte_for_byte_without_the_headers_that_no_longer_hold():
    events = streaming("Hel", "lo")
    headers = {"request-id": "req_1", "content-encoding": "gzip", "set-cookie": "a=b"}
    with Planter() as planted:
        planted.call(asking("hi", stream=True), events, reply_headers=headers)
    answer = ask(player(), asking("hi", stream=True))
    assert body_of(answer) == sse(events)
    assert answer.headers == [("content-type", "text/event-stream"), ("request-id", "req_1")]
    assert {ms for ms, _ in answer.pieces} == {0}
    paced = ask(player(paced=True), asking("hi", stream=True))
    assert (paced.head_ms, {ms for ms, _ in paced.pieces}) == (400, {500})


def test_errors_cuts_and_retries_come_in_their_order():
    request = asking("hi", stream=True)
    with Planter() as planted:
        planted.call(request, OVERLOADED, status=529)
        planted.call(request, streaming("Hel")[:3], error="the upstream hung up")
        planted.call(request, streaming("Hello"))
    playing = player()
    answers = [ask(playing, request) for _ in range(4)]
    assert [(each.status, each.cut_ms) for each in answers] == [
        (529, None),
        (200, 0),
        (200, None),
        (200, None),
    ]
    assert orjson.loads(body_of(answers[0])) == OVERLOADED


def test_a_recorded_error_is_not_repeated_for_a_client_to_retry_for_ever():
    with Planter() as planted:
        planted.call(asking("hi"), OVERLOADED, status=529)
    playing = player()
    assert [ask(playing, asking("hi")).status for _ in range(2)] == [529, 400]


def test_two_upstreams_keep_their_own_answers():
    with Planter() as planted:
        planted.call(asking("hi"), saying("one"), origin="http://127.0.0.1:1")
        planted.call(asking("hi"), saying("two"), origin="http://127.0.0.1:2")
        planted.call(asking("else"), saying("three"), origin="http://127.0.0.1:2")
    playing = player()
    assert reply_of(ask(playing, asking("hi"), origin="http://127.0.0.1:2")).text == "two"
    assert ask(playing, asking("else"), origin="http://127.0.0.1:1").status == 400
    assert reply_of(ask(playing, asking("hi"), origin="http://127.0.0.1:3")).text == "one"


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("reply", [saying("Hello"), streaming("Hel", "lo")])
def test_a_reply_comes_in_the_framing_that_is_asked_for(recorded, reply):
    if isinstance(reply, list) and not recorded:
        reply = saying("Hello")
    with Planter() as planted:
        planted.call(asking("hi", stream=recorded), reply)
    for stream, content_type in ((True, "text/event-stream"), (False, "application/json")):
        answer = ask(player(), asking("hi", stream=stream))
        assert dict(answer.headers)["content-type"] == content_type
        assert reply_of(answer).text == "Hello"


def test_a_socket_with_a_warm_up_is_answered_from_a_recording_without_either():
    notes, prompt, more = ({"role": "user", "content": text} for text in ("notes", "hi", "more"))
    said = {"role": "assistant", "content": "one"}
    with Planter() as planted:
        for text, items in (("one", [notes, prompt]), ("two", [notes, prompt, said, more])):
            request = {"model": "gpt-5", "input": items, "stream": True}
            reply = Reply(f"resp_{text}", "gpt-5", (Text(text),), "end_turn", Usage())
            stream = b"".join(write_reply("openai_responses", "", request, reply).pieces)
            planted.call(request, stream, **RESPONSES)
    playing, said, earlier = player(), [], None
    for item in (notes, prompt, more):
        request = {"type": "response.create", "model": "gpt-5", "input": [item]}
        request |= {"previous_response_id": earlier} if earlier else {"generate": False}
        reply = reply_of(ask(playing, request, method="WEBSOCKET", **RESPONSES), "/responses")
        said.append(reply.text)
        earlier = reply.id
    assert said == ["", "one", "two"]


def test_asides_are_replayed_but_never_a_sign_in():
    token = {"access_token": noise(40), "refresh_token": noise(40, seed=1)}
    count = "/v1/messages/count_tokens"
    with Planter() as planted:
        planted.call(asking("hi"), saying("ok"))
        planted.call(asking("hi", metadata={"user_id": "a"}), {"input_tokens": 1234}, path=count)
        planted.call({"grant_type": "refresh_token"}, token, path="/v1/oauth/token")
    playing = player()
    assert body_of(ask(playing, asking("hi"), count)) == b'{"input_tokens":1234}'
    assert orjson.loads(body_of(ask(playing, asking("new"), count)))["input_tokens"] < 10
    assert ask(playing, {"grant_type": "refresh_token"}, "/v1/oauth/token").status == 404
    assert playing.findings().missed == 0


def test_a_call_in_an_unknown_api_is_matched_by_its_whole_body():
    where = {"path": "/api/generate", "origin": "http://127.0.0.1:11434"}
    with Planter() as planted:
        planted.call({"user": "hi", "n": 1}, {"said": "hello"}, **where)
    playing = player()
    assert body_of(ask(playing, {"n": 1, "user": "hi"}, **where)) == b'{"said":"hello"}'
    assert ask(playing, {"user": "bye", "n": 1}, **where).status == 400
    assert playing.findings().missed == 1


def test_a_secret_that_the_model_quoted_is_put_back():
    secret = "_".join(["ghp", noise(36)])
    request = asking(f"Save {secret}", stream=True)
    with Planter() as planted:
        planted.call(request, streaming("Saved ", secret[:9], secret[9:], "."))
    playing = player()
    assert reply_of(ask(playing, request)).text == f"Saved {secret}."
    assert playing.findings().masks == 0
    playing = player()
    rotated = asking(f"Save {secret[:-4]}0a1B", stream=True)
    assert "[masked:" in reply_of(ask(playing, rotated)).text
    assert playing.findings().masks == 1


def test_a_miss_is_compared_with_the_nearest_turn_and_shows_no_secret():
    secret = "_".join(["ghp", noise(36)])
    with Planter() as planted:
        for prompt in ("name a colour", "count the red apples", "sing a song"):
            planted.call(asking(prompt), saying("ok"))
    playing = player()
    ask(playing, asking(f"count the green apples {secret}"))
    [miss] = playing.findings().misses
    assert miss.nearest == 2
    assert [change["path"] for change in miss.comparison["changes"]] == ["messages[0]"]
    assert secret not in repr(miss)


@pytest.mark.parametrize("is_quick", [True, False])
def test_a_background_report_reaches_its_parent_in_the_same_request(is_quick, monkeypatch):
    monkeypatch.setattr(ordering, "SETTLING", 0.01)
    history, requests = ["go"], []
    with Planter() as planted:
        for number in range(4):
            if number == 3:
                helper = {"x-session-id": "b", "x-parent-session-id": "a"}
                planted.call(asking("Look into it"), saying("All is well"), headers=helper)
                history[-1].append({"type": "text", "text": "<done>All is well</done>"})
            given = {"prompt": "Look into it"} if number == 0 else {"step": number}
            use = {"type": "tool_use", "id": f"t{number}", "name": "Task", "input": given}
            requests.append(orjson.loads(orjson.dumps(asking(*history))))
            planted.call(requests[-1], saying(use), headers={"x-session-id": "a"})
            history += [use], [{"type": "tool_result", "tool_use_id": use["id"], "content": "ok"}]
    playing, order = player(), []

    async def run(name, calls, pause):
        for number, request in enumerate(calls):
            await asyncio.sleep(pause)
            assert (await asked(playing, request)).status == 200
            order.append(f"{name} {number}")

    async def race():
        await asyncio.gather(
            run("main", requests, 0.01),
            run("report", [asking("Look into it")], 0 if is_quick else 0.2),
        )

    asyncio.run(race())
    assert order == ["main 0", "main 1", "report 0", "main 2", "main 3"]
