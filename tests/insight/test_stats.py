import time
from datetime import UTC, datetime

import pytest

from tapd.errors import TapdError
from tapd.insight.quantities import read_size, read_time
from tapd.insight.quota import read_quota
from tests.support.agents import Agent
from tests.support.answers import CACHE_READ, CACHE_WRITE, answer

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC).timestamp()


@pytest.fixture(autouse=True)
def tokyo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def two_days():
    with Agent(started=NOON, project="/a") as agent:
        agent.step()
        agent.fail()
        agent.step()
    with Agent("openai_chat", started=NOON + 4 * 3600, project="/b", client="codex") as agent:
        agent.step()


def test_days_are_local_and_count_tokens_cost_errors_and_retries(two_days):
    found = answer("stats")
    first, second = found["rows"]
    assert (first["day"], second["day"]) == ("2026-03-01", "2026-03-02")
    assert (first["turns"], first["errors"], first["retries"]) == (3, 1, 1)
    assert (first["cache_hit_ratio"], first["mean_ttft_ms"]) == (0.3333, 500)
    assert first["cost_usd"] == pytest.approx(4096 * CACHE_WRITE + 2048 * CACHE_READ + 40 * 15e-6)
    assert found["total"]["turns"] == 4


def test_groups_combine_and_the_costliest_comes_first(two_days):
    rows = answer("stats", "--by", "client", "--by", "project")["rows"]
    assert [(row["client"], row["project"]) for row in rows] == [("claude", "/a"), ("codex", "/b")]


@pytest.mark.parametrize(
    ("limits", "turns"),
    [
        ("--until 2026-03-01", 3),
        ("--since 2026-03-02", 1),
        ("--since 2026-03-01 --until 2026-03-01", 3),
        ("--since 2026-03-01T21:00:03", 2),
        ("--since 1d", 0),
    ],
)
def test_since_and_until_take_in_their_own_days(two_days, limits, turns):
    assert answer("stats", *limits.split())["total"]["turns"] == turns


@pytest.mark.parametrize(
    "typed",
    ["2026-03-01", "2026/3/1", " 20260301 ", "1 Mar 2026", "March 1, 2026", "2026-02-28t15:00z"],
)
def test_a_date_may_be_spelled_in_any_plain_way(typed):
    assert read_time(typed) == NOON - 21 * 3600


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("31/01/2026", "2026-01-31"),
        ("1/31/2026", "2026-01-31"),
        ("2026/3/1 9:05", "2026-03-01T09:05"),
        ("1 Mar 2026 9:05 UTC", "2026-03-01T18:05"),
        ("2026-12", "2026-12-31"),
    ],
)
def test_a_spelling_with_one_meaning_is_read(typed, plain):
    assert read_time(typed, end=True) == read_time(plain, end=True)


@pytest.mark.parametrize("typed", ["01/03/2026", "30", "3M", "", "2026-02-30", "-5d", "soon"])
def test_an_ambiguous_or_wrong_date_is_refused(typed):
    with pytest.raises(TapdError, match="year first"):
        read_time(typed)


def test_ages_and_sizes_have_units():
    assert read_time("2 weeks ago") == pytest.approx(time.time() - 14 * 86400, abs=5)
    assert list(map(read_size, ["500MB", "1.5 g", "2KiB", "7"])) == [5 * 10**8, 15 * 10**8, 2048, 7]
    with pytest.raises(TapdError, match="500MB"):
        read_size("1,5GB")


@pytest.mark.parametrize(
    ("headers", "name"),
    [
        (
            {
                "anthropic-ratelimit-input-tokens-limit": "400",
                "anthropic-ratelimit-input-tokens-remaining": "300",
                "anthropic-ratelimit-input-tokens-reset": "2026-03-01T12:01:30Z",
            },
            "input-tokens",
        ),
        (
            {
                "Anthropic-Ratelimit-Unified-5h-Utilization": "0.25",
                "anthropic-ratelimit-unified-5h-reset": str(int(NOON + 90)),
                "anthropic-ratelimit-unified-status": "allowed",
            },
            "5h",
        ),
        (
            {
                "x-ratelimit-limit-requests": "4",
                "x-ratelimit-remaining-requests": "3",
                "x-ratelimit-reset-requests": "1m30s",
            },
            "requests",
        ),
        (
            {
                "x-codex-secondary-used-percent": "25.0",
                "x-codex-secondary-window-minutes": "10080",
                "x-codex-secondary-reset-at": str(int(NOON + 90)),
            },
            "7d",
        ),
    ],
)
def test_each_vendors_quota_is_read_from_the_latest_reply_that_has_it(headers, name):
    with Agent(started=NOON - 2) as agent:
        agent.step(reply_headers=dict.fromkeys(headers, "1"))
        agent.step(reply_headers=headers)
        agent.step()
    [quota] = answer("stats")["quota"]
    assert (quota["host"], quota["name"], quota["used"]) == ("api.anthropic.com", name, 0.25)
    assert quota["resets"] == "2026-03-01T12:01:30.000Z"


def test_codex_gives_its_quota_as_an_event():
    limits = {"primary": {"used_percent": 40, "window_minutes": 300}, "secondary": None}
    with Agent("openai_responses") as agent:
        events = [{"type": "codex.rate_limits", "rate_limits": limits}]
        agent.call(agent.request(), events, path=agent.path)
    assert [(each["name"], each["used"]) for each in answer("stats")["quota"]] == [("5h", 0.4)]


def test_nonsense_in_a_quota_header_is_left_out():
    headers = {"x-ratelimit-remaining-tokens": "9", "x-ratelimit-reset-tokens": "9" * 400}
    [quota] = read_quota("h", [*headers.items(), ("x-ratelimit-limit-tokens", "nan")], NOON)
    assert (quota["remaining"], quota["used"], quota["resets"]) == (9, None, None)
