import pytest

from tapd.store.history import Store
from tests.support.recording import Planter, asking, saying


def test_a_cost_that_was_unknown_follows_the_users_prices_and_a_recorded_one_stays(home):
    def set_prices(output):
        (home / "config.toml").write_text(f'[prices."acme"]\ninput = 0\noutput = {output}')

    def costs():
        session = Store().session("last")
        return [row.cost_usd for row in session.rows()], session.row.totals.cost_usd

    def call(model):
        with Planter(session_id="abc") as planted:
            planted.call(asking("hi", model=model), saying(output_tokens=10**6) | {"model": model})

    call("acme")
    call("other")
    assert costs() == ([None, None], None)
    set_prices(20)
    assert costs() == ([20, None], pytest.approx(20))
    call("acme")
    set_prices(2)
    assert costs() == ([2, None, 20], pytest.approx(22))
    Store().rebuild_catalog()
    set_prices("mistake")
    assert costs() == ([2, None, 20], pytest.approx(22))
