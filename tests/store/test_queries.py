import random
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapd.errors import TapdError
from tapd.store import pruning
from tapd.store.history import Store
from tapd.store.home import store_size
from tapd.store.search import search
from tapd.store.spend import spend
from tests.support.frames import everything_stored
from tests.support.recording import Planter, asking, saying

DAY = 86400


def marked(text):
    return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]


def found(store, text):
    return [(hit.turn.row.number, hit.role) for hit in search(store, text)]


@pytest.fixture(params=["as written", "rebuilt"])
def searchable(request, home):
    first, reply = "Fix parse_args in src/cli/main.py, Émile😀", "修复数据库连接 with retryLimit"
    with Planter() as planted:
        planted.call(asking(marked(first), system="Be terse"), saying(reply))
        planted.call(asking(first, reply, marked("now x->y"), system="Be terse"), saying("done"))
    if request.param == "rebuilt":
        (home / "catalog.sqlite").unlink()
    return Store()


@pytest.mark.parametrize(
    ("text", "hits"),
    [
        ("parse_args", [(1, "user")]),
        ("CLI/MAIN.PY", [(1, "user")]),
        ("émile", [(1, "user")]),
        ("main.py fix", [(1, "user")]),
        ('"main.py fix"', []),
        ("args_parse", []),
        ("retry", [(1, "assistant")]),
        ("数据", [(1, "assistant")]),
        ("据库连", [(1, "assistant")]),
        ("接", [(1, "assistant")]),
        ("数连", []),
        ("terse", [(1, "system")]),
        ("->", [(2, "user")]),
    ],
)
def test_a_text_is_found_where_it_first_appeared(searchable, text, hits):
    assert found(searchable, text) == hits


def test_any_text_is_a_query(searchable):
    @given(st.text() | st.text('"*:()^-+NEAROT{} \0\udc80'))
    def check(text):
        assert all(hit.end > hit.start for hit in search(searchable, text))

    check()


def test_spend_between_any_times_is_the_sum_of_the_turns_between_them():
    chance = random.Random(3)
    with Planter(started=1.8e9) as planted:
        for _ in range(60):
            planted.now += chance.randrange(500)
            planted.call(asking("hi"), saying("ok", input_tokens=chance.randrange(999)))
    store = Store()
    rows = store.session("last").rows()
    for _ in range(50):
        since, until = sorted(1.8e9 + chance.randrange(16000) for _ in range(2))
        inside = [row for row in rows if since <= row.started < until]
        totals = spend(store, [], since, until)[()]
        assert (totals.turns, totals.input) == (len(inside), sum(row.input for row in inside))
        assert totals.cost == pytest.approx(sum(row.cost_usd for row in inside))


def test_days_are_local(monkeypatch):
    midnight_in_kathmandu = 20833 * DAY - (5 * 60 + 45) * 60
    with Planter(started=midnight_in_kathmandu - 1) as planted:
        planted.call(asking("before"), saying("ok"))
        planted.call(asking("after"), saying("ok"))
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "NPT-5:45")
        time.tzset()
        days = list(spend(Store(), ["day"]))
    time.tzset()
    assert days == [("2027-01-14",), ("2027-01-15",)]


def test_an_unknown_price_is_not_zero():
    with Planter() as planted:
        planted.call(asking("hi", model="home-made"), saying("ok") | {"model": "home-made"})
    [row] = Store().sessions()
    assert (row.totals.cost_usd, row.totals.unpriced, row.models) == (None, 1, ["home-made"])


def test_sessions_are_named_by_id_prefix_or_last():
    for started, name in enumerate(["abc1", "abd2"]):
        with Planter(session_id=name, started=started) as planted:
            planted.call(asking("hi"), saying("ok"))
    store = Store()
    assert [store.resolve(name) for name in ("ABC", "abd2", "last")] == ["abc1", "abd2", "abd2"]
    for name, cause in [
        ("ab:1", "2 sessions start with"),
        ("%:1", "no session '%'"),
        ("../x:1", "no session"),
        ("last:2", "has turns 1 to 1"),
        ("last:0", "has turns 1 to 1"),
        ("last:x", "is not a turn"),
    ]:
        with pytest.raises(TapdError, match=cause):
            store.turn(name)


def test_deleting_frees_the_disk_and_the_index_and_spares_running_sessions(home):
    words = " ".join(f"doomed{number}" for number in range(20_000))
    with Planter() as kept:
        kept.call(asking("shared spared"), saying("ok"))
    with Planter() as doomed:
        doomed.call(asking(f"shared {words}"), saying("ok"))
    with Planter() as running:
        running.call(asking("busy"), saying("ok"))
        running.scribe.writer.flush()
        store, before = Store(), store_size(home)
        assert pruning.delete(store, [doomed.id, running.id]) == [doomed.id]
    assert b"doomed" not in everything_stored(home)
    assert store_size(home) < before / 3
    assert [hit.turn.row.session for hit in search(store, "shared")] == [kept.id]
    assert spend(store, [])[()].turns == 2


def test_pruning_takes_the_longest_idle_first():
    for day in range(4):
        with Planter(session_id=f"day{day}", started=day * DAY) as planted:
            planted.call(asking("hi"), saying("ok"))
    store = Store()

    def chosen(**limits):
        return [row.id for row in pruning.choose(store, **limits)]

    assert chosen() == []
    assert chosen(before=1.5 * DAY) == ["day0", "day1"]
    assert chosen(keep=3) == chosen(max_size=store_size(store.root) - 1) == ["day0"]
