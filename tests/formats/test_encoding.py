import orjson

from tapd.formats.encoding import long_text


def test_a_long_text_is_written_in_slices_to_the_same_bytes():
    text = 'a "line"\\\n\0 字😀' * 200_000
    assert isinstance(long_text(text), orjson.Fragment)
    assert orjson.dumps([long_text(text)]) == orjson.dumps([text])
