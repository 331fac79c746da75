import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapd.llm.dialects import NAMES, dialect_named
from tests.support.malformed import ODD_VALUES, check_reply, check_request, check_stream, damaged
from tests.support.replies import CORPUS, Exchange, digests, read_request, sample_events
from tests.support.shared import needs_shared

FIELDS = """type index delta choices content text messages input contents parts candidates usage
    output item response error tools system role contentBlockDelta message"""
KEYS = st.sampled_from(FIELDS.split())
VALUES = st.recursive(
    st.sampled_from(ODD_VALUES),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_object_is_read_or_called_malformed(document):
    for dialect in map(dialect_named, NAMES):
        check_request(dialect, document)
        check_reply(dialect, document)
        check_stream(dialect, [document, document])


@needs_shared
@pytest.mark.parametrize("name", [name for name in NAMES if name != "openai_completions"])
def test_damaged_exchange_is_read_or_called_malformed(name):
    choose = random.Random(0).choice
    cases = [case for case in map(Exchange, CORPUS) if case.dialect.name == name]
    assert cases
    for case in cases:
        events = sample_events(case)
        for _ in range(60):
            check_request(case.dialect, damaged(case.request, choose))
            check_reply(case.dialect, damaged(events[-1], choose))
            check_stream(
                case.dialect,
                [damaged(each, choose) if choose([0, 0, 1]) else each for each in events],
            )


def test_deeply_nested_input_still_has_a_digest():
    texts = ["[" * 900 + leaf + "]" * 900 for leaf in "12"]
    calls = [{"type": "function_call", "arguments": text} for text in texts]
    assert len(set(digests(read_request("openai_responses", {"input": calls}).messages))) == 2
