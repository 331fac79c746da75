import re
import subprocess
import sys
from pathlib import Path

import pytest

from tapd.errors import TapdError
from tapd.llm.model import Charge, Usage
from tapd.llm.prices import PriceBook, is_subscription, kept, library

NOW = 1_799_000_000
HOST = "https://api.anthropic.com:443"
MODEL = "claude-sonnet-4-5"
MILLION = [Charge("", Usage(input=10**6))]


@pytest.fixture
def asked(monkeypatch):
    """The models that the library is asked about, here in process to save its start."""
    models = []

    def look_up(_module, _function, model, host):
        models.append(model)
        return library.look_up(model, host)

    monkeypatch.setattr(kept, "call_apart", look_up)
    return models


def book_with(root, settings):
    (root / "config.toml").write_text(settings)
    return PriceBook(root)


def test_library_is_asked_in_another_process(tmp_path):
    script = f"""
import pathlib, sys
from tapd.llm.model import Charge, Usage
from tapd.llm.prices import PriceBook
bill = [Charge("", Usage(11, 700, 30, 42))]
print(PriceBook(pathlib.Path(sys.argv[1])).cost({MODEL!r}, {HOST!r}, bill, {NOW}))
print("genai_prices" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert output.split() == ["0.0009855", "False"]


def test_model_is_looked_up_once_for_all_books_even_if_unknown(tmp_path, asked):
    for book in [PriceBook(tmp_path), PriceBook(tmp_path)]:
        assert book.rates(MODEL, HOST, NOW).cache_write_1h == 6e-6
        assert book.context_window(MODEL, HOST) >= 200_000
        assert book.cost("made-up", HOST, MILLION, NOW) is None
    assert asked == [MODEL, "made-up"]


@pytest.mark.parametrize("content", [b"", b"[]", b'{"version":"old","sheets":{"h gpt-5":null}}'])
def test_damaged_or_outdated_file_is_replaced(tmp_path, asked, content):
    (tmp_path / kept.FILE_NAME).write_bytes(content)
    assert PriceBook(tmp_path).rates("gpt-5", "h", NOW) == PriceBook(tmp_path).rates(
        "gpt-5", "h", NOW
    )
    assert asked == ["gpt-5"]
    assert "genai_prices-" in (tmp_path / kept.FILE_NAME).read_text()


def test_file_that_cannot_be_written_costs_nothing(tmp_path, asked):
    (tmp_path / kept.FILE_NAME).mkdir()
    book = PriceBook(tmp_path)
    assert [book.rates(MODEL, HOST, NOW).input for _ in range(2)] == [3e-6] * 2
    assert (asked, len(list(tmp_path.iterdir()))) == ([MODEL], 1)


def test_failed_look_up_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    assert PriceBook(tmp_path).rates(MODEL, HOST, NOW) is None
    assert not list(tmp_path.iterdir())


def test_each_step_has_its_own_price_and_one_unknown_makes_all_unknown(tmp_path, asked):
    book = PriceBook(tmp_path)
    steps = [Charge(MODEL, Usage(1000)), Charge("claude-haiku-4-5", Usage(1000))]
    assert book.cost(MODEL, HOST, steps, NOW) == 0.004
    assert book.cost(MODEL, HOST, [*steps, Charge("made-up", Usage(1))], NOW) is None
    assert book.cost(MODEL, HOST, [], NOW) is None


def test_bedrock_request_tells_the_global_price_from_the_regional(tmp_path, asked):
    host, served = "bedrock-runtime.us-east-1.amazonaws.com", f"{MODEL}-20250929"
    bill = [Charge(served, Usage(1000))]
    names = [f"{scope}.anthropic.{served}-v1:0" for scope in ("global", "us")]
    assert [PriceBook(tmp_path).cost(name, host, bill, NOW) for name in names] == [0.003, 0.0033]


def test_most_particular_own_price_wins(tmp_path, asked):
    book = book_with(
        tmp_path,
        """
        [prices]
        "*" = {input = 0, output = 0, host = "http://LocalHost:11434"}
        "gpt-*" = {input = 1, output = 1}
        "GPT-4.1" = [{Input = 2, output = 1}, {input = 3, output = 1, host = "*.corp"}]
    """,
    )
    calls = [("x", "localhost.:1"), ("gpt-5", "h"), ("gpt-4.1", "h"), ("gpt-4.1", "a.corp")]
    assert [book.cost(*call, MILLION, NOW) for call in calls] == [0, 1, 2, 3]
    assert book.cost("gpt-4.1", "h", [Charge("gpt-4.1-2025-04-14", Usage(10**6))], NOW) == 2
    assert not asked
    assert book.cost("gpt-4.1", "h", [Charge("unlisted", Usage(10**6))], NOW) == 2


def test_examples_in_the_manual_are_read(tmp_path):
    manual = (Path(__file__).parents[3] / "docs" / "prices.md").read_text()
    book = book_with(tmp_path, "\n".join(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)))
    assert [book.rates("acme-large", "h", NOW, size).output for size in (200_000, 200_001)] == [
        1e-5,
        1.5e-5,
    ]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("[prices.m]\nhost = ''", "host must be a name"),
        ("prices = 3", "expected a table"),
        ("[prices.m]\ninput = 1", "output is missing"),
        ("[prices.m]\ninput = '$1'\noutput = 1", "input must be a number"),
        ("[prices.m]\ninput = nan\noutput = 1", "input must be a number"),
        ("[prices.m]\ninput = -1\noutput = 1", "input must be a number"),
        ("[prices.m]\ninptu = 1", "'inptu' is not a price"),
        ("[prices.gpt-4.1]\ninput = 1", "in quotes"),
        ("[prices.m]\ninput = 1\noutput = 1\nlong_context = {input = 2}", "needs `above`"),
    ],
)
def test_faulty_own_price_is_named_with_the_cause(tmp_path, settings, cause):
    with pytest.raises(TapdError, match=f"config.toml.*{cause}"):
        book_with(tmp_path, settings)


@pytest.mark.parametrize(
    ("host", "path", "headers", "expected"),
    [
        (HOST, "/v1/messages", {"Authorization": "Bearer sk-ant-" + "oat01-x"}, True),
        (HOST, "/v1/messages", {"Authorization": "Bearer sk-ant-" + "api03-x"}, False),
        ("chatgpt.com", "/backend-api/codex/responses", {}, True),
        ("api.openai.com", "/v1/responses", {}, False),
        ("cloudcode-pa.googleapis.com", "/v1internal:streamGenerateContent", {}, True),
        ("api.individual.githubcopilot.com", "/chat/completions", {}, True),
        ("api.z.ai", "/api/coding/paas/v4/chat/completions", {}, True),
        ("api.z.ai", "/api/paas/v4/chat/completions", {}, False),
    ],
)
def test_subscription_is_told_from_a_key(host, path, headers, expected):
    assert is_subscription(host, path, headers) is expected
