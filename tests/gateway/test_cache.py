import asyncio
import json
import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapd.gateway import cache
from tapd.gateway.config import Caching
from tests.support.gateway import CHAT, MESSAGES, RESPONSES, TOKEN, asking
from tests.support.provider import anthropic_error, message, message_events, sse, use, whole

COLD = asking(MESSAGES, temperature=0)


def without_ids(raw):
    return re.sub(rb'[-_][0-9a-f]{24}"|"created(_at)?":\d+', b"", raw)


@pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES])
def test_a_hit_looks_like_the_miss_even_after_a_restart(start, provider, path, stream):
    provider.will_say(message("Hello there", use("toolu_1", "look", at="x")))
    first = start()
    miss, hit = (first.ask(path, temperature=0, stream=stream) for _ in range(2))
    assert first.trace["cache_hit"] is True
    first.close()
    later = start().ask(path, temperature=0, stream=stream)
    assert [each.headers["x-tapd-cache"] for each in (miss, hit, later)] == ["miss", "hit", "hit"]
    assert without_ids(miss.raw) == without_ids(hit.raw) == without_ids(later.raw)
    assert len(provider.received) == 1


def test_spelling_does_not_matter(gateway, provider):
    provider.will_say(message("Hi"))
    gateway.call(MESSAGES, COLD)
    respelt = json.dumps(COLD | {"temperature": 0.0}, indent=2, sort_keys=True)
    answer = gateway.call(MESSAGES, respelt.replace("Hello", "\\u0048ello").encode())
    assert answer.headers["x-tapd-cache"] == "hit"


@pytest.mark.parametrize(
    ("change", "headers"),
    [
        ({"messages": [{"role": "user", "content": "Hello "}]}, {}),
        ({"model": "other"}, {}),
        ({"system": "Be brief."}, {}),
        ({"tools": [{"name": "look"}]}, {}),
        ({"max_tokens": 101}, {}),
        ({"novel": True}, {}),
        ({}, {"anthropic-beta": "new"}),
        ({}, {"authorization": f"Bearer other-{TOKEN}"}),
    ],
)
def test_any_other_difference_is_a_miss(start, provider, change, headers):
    gateway = start(yaml="callers: {other: OTHER}")
    provider.will_say(message("One"), message("Two"))
    gateway.call(MESSAGES, COLD)
    assert b"Two" in gateway.call(MESSAGES, COLD | change, headers).raw


@pytest.mark.parametrize(
    "yaml", ["models: {'*': other}", "upstreams: {anthropic: {url: URL/other}}"]
)
def test_another_route_is_a_miss(start, provider, yaml):
    provider.will_say(message("One"), message("Two"))
    (first := start()).call(MESSAGES, COLD)
    first.close()
    assert b"Two" in start(yaml=yaml).call(MESSAGES, COLD).raw


@pytest.mark.parametrize(
    ("yaml", "fields", "calls"),
    [
        ("", {}, 2),
        ("", {"temperature": 0.1}, 2),
        ("", {"temperature": 0, "container": "c"}, 2),
        ("cache: {calls: all}", {}, 1),
        ("cache: off", {"temperature": 0}, 2),
        ("cache: {ttl: 0}", {"temperature": 0}, 2),
    ],
)
def test_config_says_which_calls_are_cached(start, provider, yaml, fields, calls):
    gateway = start(yaml=yaml)
    provider.will_say(message("Hi"), message("Hi"))
    assert [gateway.ask(MESSAGES, **fields).status for _ in range(2)] == [200, 200]
    assert len(provider.received) == calls


@pytest.mark.parametrize(
    "reply",
    [
        whole(anthropic_error("invalid_request_error", "No."), 400),
        sse(*message_events(message("Cut off"))[:-1]),
        message("Use " + "ghp_" + "a1B2c3D4e5F6" * 3),  # streamed in pieces of seven letters
    ],
)
def test_errors_cut_streams_and_secrets_are_not_cached(gateway, provider, home, reply):
    provider.will_say(reply, reply)
    for _ in range(2):
        gateway.ask(CHAT, temperature=0, stream=True)
    gateway.close()
    assert (len(provider.received), list((home / "gateway-cache").iterdir())) == (2, [])


def test_a_reply_that_repeats_a_secret_from_its_prompt_is_not_cached(gateway, provider):
    secret = "q7Vx" + "2mKp9ZtR4w"
    provider.will_say(*[message(f"It is {secret}")] * 2)
    for _ in range(2):
        gateway.call(MESSAGES, COLD | {"system": f"DB_PASSWORD={secret}"})
    assert len(provider.received) == 2


def test_the_least_recently_used_entry_makes_room_and_a_damaged_one_is_a_miss(tmp_path):
    async def scenario():
        kept = cache.Cache(Caching(memory_mb=0, disk_mb=0.01), tmp_path)
        for key in "ab":
            kept.put(key, b"{}", os.urandom(4000), {})
        await kept.get("a")
        kept.put("c", b"{}", os.urandom(4000), {})
        await kept.close()
        assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "c"]
        (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:-1])
        kept = cache.Cache(Caching(), tmp_path)
        assert (await kept.get("a"), len((await kept.get("c")).body)) == (None, 4000)
        await kept.close()

    asyncio.run(scenario())


VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 0.5, "", " ", "1", "a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
)


@given(VALUES, VALUES)
def test_keys_are_equal_only_for_the_same_json(one, other):
    same = json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
    assert (cache.cache_key(one) == cache.cache_key(other)) == same


def test_a_number_that_has_lost_digits_has_no_key():
    assert cache.cache_key({"seed": float(10**30)}) is None
