"""Asks tapd's commands in process, with prices that need no look-up."""

import orjson
import pytest
from click.testing import CliRunner

from tapd.cli import tapd
from tapd.llm.prices import PriceBook
from tests.support.agents import APIS

INPUT, CACHE_READ, CACHE_WRITE = 3e-6, 0.3e-6, 3.75e-6


@pytest.fixture(autouse=True)
def prices(home, monkeypatch):
    monkeypatch.setattr(PriceBook, "context_window", lambda *_: 200_000)
    home.mkdir(exist_ok=True)
    models = {model for _, _, *both in APIS.values() for model in both}
    rates = "input = 3\ncache_read = 0.3\ncache_write = 3.75\noutput = 15\n"
    (home / "config.toml").write_text("".join(f'[prices."{m}"]\n{rates}' for m in models))


def printed(*words):
    result = CliRunner().invoke(tapd, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def answer(*words):
    return orjson.loads(printed(*words, "--json"))
