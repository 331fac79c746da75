"""Fuzzes the stream readers, the folds and the dialects' readers. Needs atheris and the corpus.

python -m tests.fuzz.streams -max_total_time=60
"""

import sys

import atheris

with atheris.instrument_imports(include=["tapd"]):
    from tapd.llm.dialects import NAMES, dialect_named
    from tapd.llm.streams import event_reader
    from tapd.wire.coding import CodingError, Decoder
    from tapd.wire.websocket import MessageReader, WebSocketError

    DIALECTS = [dialect_named(name) for name in NAMES]

from contextlib import suppress

from tests.support.malformed import check_request, check_stream, damaged
from tests.support.replies import CORPUS, Exchange, cut, sample_events

CASES = [(case, sample_events(case)) for case in map(Exchange, CORPUS)]


def fuzz_shapes(source):
    case, events = source.PickValueInList(CASES)
    request = case.request

    def choose(options):
        return source.PickValueInList(list(options))

    for _ in range(source.ConsumeIntInRange(1, 6)):
        events, request = damaged(events or [{}], choose), damaged(request or {"": 0}, choose)
    check_request(case.dialect, request)
    check_stream(case.dialect, [event for event in events if type(event) is dict])


def fuzz_framing(source):
    case, _ = source.PickValueInList(CASES)
    places = source.ConsumeIntList(3, 2)
    at = source.ConsumeIntInRange(0, 2000)
    body = case.body[:at] + source.ConsumeBytes(500) + case.body[at:2000]
    if not (reader := event_reader(case.meta["content_type"], body)):
        return
    events, fed = [], b""
    with suppress(ValueError):
        for piece in cut(body, places):
            fed += piece
            events += reader.receive_data(piece)
    events += reader.receive_eof()
    assert b"".join(event.raw for event in events) == fed
    check_stream(source.PickValueInList(DIALECTS), [event.value for event in events if event.value])


def fuzz_wire(source):
    coding = source.PickValueInList(["gzip", "deflate", "br", "zstd"])
    data = source.ConsumeBytes(2000)
    with suppress(CodingError):
        assert len(Decoder(coding, 1000).decode(data)) <= 1000
    with suppress(WebSocketError):
        assert all(len(each) <= 1000 for each in MessageReader(True, 1000).receive_data(data))


def fuzz(data):
    source = atheris.FuzzedDataProvider(data)
    source.PickValueInList([fuzz_shapes, fuzz_framing, fuzz_wire])(source)


if __name__ == "__main__":
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
