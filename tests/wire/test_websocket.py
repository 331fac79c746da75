import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.extensions.permessage_deflate import PerMessageDeflate
from websockets.frames import Frame, Opcode

from tapd.wire.websocket import MessageReader, WebSocketError, negotiated_deflate
from tests.support.replies import cut

FRAGMENTS = st.lists(st.sampled_from([b"", b"a", b"hello " * 30, b"\xff"]), min_size=1, max_size=3)


def wire(messages, deflate=False, mask=False, forgetful=False):
    """Each message in its fragments, with a ping after each of those."""
    extensions = [PerMessageDeflate(False, forgetful, 15, 12)] if deflate else []
    frames = []
    for fragments in messages:
        for number, data in enumerate(fragments, 1):
            opcode = Opcode.BINARY if number == 1 else Opcode.CONT
            frames += Frame(opcode, data, number == len(fragments)), Frame(Opcode.PING, b"p")
    return b"".join(frame.serialize(mask=mask, extensions=extensions) for frame in frames)


@given(
    st.lists(FRAGMENTS, max_size=4),
    st.booleans(),
    st.booleans(),
    st.booleans(),
    st.lists(st.integers(0, 999)),
)
def test_messages_come_back_however_they_are_sent(messages, deflate, mask, forgetful, places):
    reader = MessageReader(deflate)
    pieces = cut(wire(messages, deflate, mask, forgetful), places)
    read = [message for piece in pieces for message in reader.receive_data(piece)]
    assert read == [b"".join(fragments) for fragments in messages]


@pytest.mark.parametrize("deflate", [False, True])
@pytest.mark.parametrize("large", [[b"x" * 1001], [b"x" * 600] * 2])
def test_message_past_the_limit_is_refused_after_those_before_it(deflate, large):
    reader = MessageReader(deflate, limit=1000)
    assert reader.receive_data(wire([[b"x" * 1000], large], deflate)) == [b"x" * 1000]
    with pytest.raises(WebSocketError, match="longer than 1,000"):
        reader.receive_data(b"")


def test_message_may_end_in_a_final_block():
    squeezed = zlib.compress(b"hello", wbits=-15) + b"\0"
    frame = bytes([0xC1, len(squeezed)]) + squeezed
    assert MessageReader(True).receive_data(frame * 2) == [b"hello"] * 2


@pytest.mark.parametrize(
    "data", [b"\x80\x00", b"\x83\x00", b"\xc1\x02\xff\xff", b"\x01\x00\x81\x00"]
)
def test_bad_frame_is_refused(data):
    with pytest.raises(WebSocketError):
        MessageReader(True).receive_data(data)


def test_nothing_is_read_after_a_close():
    reader = MessageReader(False)
    assert reader.receive_data(b"\x88\x00\x81\x01a") == []
    assert reader.closed


def test_deflate_is_found_among_extensions():
    assert negotiated_deflate("x, Permessage-Deflate; client_max_window_bits=12")
    assert not negotiated_deflate("")
