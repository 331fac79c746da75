import pytest


@pytest.fixture(autouse=True)
def no_prices(monkeypatch):
    """Looking one up, in each new store, would take longer than the test."""
    monkeypatch.setattr("tapd.llm.prices.kept.call_apart", lambda *_: None)
