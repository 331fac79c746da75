import gzip
import tracemalloc
import zlib

import brotli
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from tapd.wire.coding import CodingError, Decoder, TooLarge
from tests.support.replies import cut

ENCODERS = [
    ("gzip", gzip.compress),
    ("gzip", lambda data: gzip.compress(data[:3]) + gzip.compress(data[3:])),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=2)),
    ("zstd", zstandard.ZstdCompressor(write_content_size=False).compress),
    ("GZip, identity, zstd", lambda data: zstandard.compress(gzip.compress(data))),
]
each_coding = pytest.mark.parametrize(("name", "encode"), ENCODERS)


@each_coding
@given(st.binary(), st.integers(1, 5000), st.lists(st.integers(0, 999)))
def test_body_comes_back_however_it_is_split(name, encode, unit, times, places):
    decoder = Decoder(name, 2**24)
    assert b"".join(map(decoder.decode, cut(encode(unit * times), places))) == unit * times
    assert decoder.complete


@each_coding
def test_cut_body_is_not_complete(name, encode):
    decoder = Decoder(name, 1000)
    decoder.decode(encode(b"hello" * 20)[:-1])
    assert not decoder.complete


@pytest.mark.parametrize(("name", "encode"), [*ENCODERS, ("", bytes)])
def test_limit_is_exact(name, encode):
    assert len(Decoder(name, 1000).decode(encode(bytes(1000)))) == 1000
    with pytest.raises(TooLarge):
        Decoder(name, 1000).decode(encode(bytes(1001)))


@each_coding
def test_small_body_that_would_grow_huge_is_refused_in_little_memory(name, encode):
    body = encode(bytes(2**25))
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge):
            Decoder(name, 2**16).decode(body)
        assert tracemalloc.get_traced_memory()[1] < 2**24 + 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["gzip", "deflate", "br", "zstd", "compress", "gzip," * 5])
def test_damaged_body_or_unknown_coding_is_refused(name):
    with pytest.raises(CodingError):
        Decoder(name, 1000).decode(b"\xff" * 50)
