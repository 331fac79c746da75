import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapd.gateway.resent import Resent

PADDING = {"role": "user", "content": "x" * 100_000}
ITEMS = st.sampled_from([{"a": 1}, {"a": True}, {"a": 1.0}, {"a": 1, "b": "é"}, {"b": "é", "a": 1}])


@given(st.lists(st.tuples(st.lists(ITEMS, max_size=4), st.sampled_from([None, 1])), max_size=5))
def test_each_request_reads_as_it_would_alone_whatever_came_before(requests):
    resent = Resent()
    for items, indent in requests:
        request = {"messages": [PADDING, *items], "model": "m"}
        value, _ = resent.parse(json.dumps(request, indent=indent).encode())
        assert json.dumps(value) == json.dumps(request)


def test_what_is_sent_again_is_not_parsed_again():
    resent = Resent()
    for _ in range(2):
        first, memo = resent.parse(json.dumps({"messages": [PADDING]}).encode())
    second, same_memo = resent.parse(json.dumps({"messages": [PADDING, {}]}).encode())
    assert (second["messages"][0] is first["messages"][0], memo is same_memo) == (True, True)


@pytest.mark.parametrize("ending", [b"", b"]}}", b',{"a": NaN}]}'])
def test_broken_json_is_refused(ending):
    resent = Resent()
    for _ in range(2):
        with pytest.raises(ValueError, match="line 1"):
            resent.parse(json.dumps({"messages": [PADDING]}).encode()[:-2] + ending)
