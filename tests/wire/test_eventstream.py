import struct
from zlib import crc32

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapd.wire.eventstream import (
    MAX_HEADERS,
    MAX_PAYLOAD,
    FrameError,
    FrameReader,
    encode,
    replace_payload,
)
from tests.support.replies import cut

FRAME = st.tuples(
    st.dictionaries(st.text(max_size=5), st.text(max_size=5), max_size=2), st.binary()
)


def prelude(length, headers_length):
    lengths = struct.pack("!II", length, headers_length)
    return lengths + crc32(lengths).to_bytes(4)


def with_headers(block):
    checked = prelude(16 + len(block), len(block)) + block
    return checked + crc32(checked).to_bytes(4)


@given(st.lists(FRAME, max_size=4), st.lists(st.integers(0, 500)))
def test_frames_come_back_however_they_are_split(frames, places):
    reader = FrameReader()
    pieces = cut(b"".join(encode(*frame) for frame in frames), places)
    assert [frame[1:] for piece in pieces for frame in reader.receive_data(piece)] == frames
    assert not reader.trailing_data


@given(FRAME, st.integers(0))
def test_any_flipped_bit_is_noticed_after_the_good_frames(frame, bit):
    good = encode(*frame)
    bad = bytearray(good)
    bad[bit // 8 % len(bad)] ^= 1 << bit % 8
    reader = FrameReader()
    assert [each.raw for each in reader.receive_data(good + bad)] == [good]
    with pytest.raises(FrameError):
        reader.receive_data(b"")
    assert reader.trailing_data == bad


@pytest.mark.parametrize("sizes", [(MAX_PAYLOAD + 17, 0), (2**20, MAX_HEADERS + 1), (15, 0)])
def test_size_past_a_limit_is_refused_from_the_prelude(sizes):
    with pytest.raises(FrameError, match="size"):
        FrameReader().receive_data(prelude(*sizes))


def test_headers_of_other_types_are_skipped_and_survive_a_new_payload():
    raw = with_headers(b"\1a\0" + b"\1b\4abcd" + b"\1c\6\0\1x" + b"\1d\7\0\1y")
    [frame] = FrameReader().receive_data(replace_payload(raw, b"new"))
    assert (frame.headers, frame.payload) == ({"d": "y"}, b"new")


@pytest.mark.parametrize("block", [b"\5a", b"\1a\x0a", b"\1a\7\0\5x", b"\1a\7\0\1\xff"])
def test_malformed_headers_are_refused(block):
    with pytest.raises(FrameError):
        FrameReader().receive_data(with_headers(block))
