import orjson
import pytest

from tapd.errors import TapdError
from tests.support.answers import answer, prices, printed  # noqa: F401
from tests.support.frames import SSE, Relay
from tests.support.recording import asking, sse, streaming


def test_asides_are_listed_and_their_bodies_can_be_read():
    relay = Relay()
    relay.answer(relay.ask(asking("hi"), path="/v1/messages/count_tokens"), {"input_tokens": 3})
    relay.close()
    assert "https://llm.test/v1/messages/count_tokens" in printed("show", "last", "--asides")
    [aside] = answer("show", "last", "--asides")
    assert aside["request"]["body"] == asking("hi")
    assert aside["response"]["body"] == {"input_tokens": 3}


def test_a_reply_in_progress_is_exported_as_far_as_it_has_come():
    relay = Relay()
    relay.answer(relay.ask(asking("hi")), sse(streaming("So far, ")[:3]), headers=SSE, end=None)
    relay.recording.publish()
    record = orjson.loads(printed("export", "last", "--format", "jsonl"))
    assert (record["state"], record["reply"]["text"]) == ("pending", "So far, ")
    relay.close()


def test_a_file_named_as_a_session_is_answered_with_the_way_to_import_it(tmp_path):
    (trace := tmp_path / "Trace.jsonl").touch()
    with pytest.raises(TapdError, match="tapd import"):
        printed("show", trace)
