"""Each folder in `released/` is a store that a release wrote, and the file beside it is what it
holds. Neither is ever written again."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

from tapd.store.checking import check
from tapd.store.history import Store
from tapd.store.home import FORMAT
from tapd.store.search import search

RELEASED = Path(__file__).parent / "released"
COLUMNS = ("number", "state", "thread", "parent", "protocol", "model", "output", "cost_usd")


def contents(root):
    def short(body):
        return body and sha256(body).hexdigest()[:16]

    session = Store(root).session("last")
    turns = [
        {name: getattr(turn.row, name) for name in COLUMNS}
        | {
            "request": short(turn.request_body),
            "context": short(turn.rebuilt_body),
            "response": short(turn.response.body),
            "reply": turn.reply and turn.reply.text,
            "event_ms": " ".join(str(ms) for ms, _ in turn.events),
            "upstream": [short(attempt.request_body) for attempt in turn.attempts],
            "trace": turn.trace,
        }
        for turn in session.turns()
    ]
    asides = [aside.request.path for aside in session.asides()]
    return {"id": session.id, "about": session.about, "turns": turns, "asides": asides}


@pytest.mark.parametrize("with_catalog", [True, False])
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_released_store_opens_whole(home, version, with_catalog):
    shutil.copytree(RELEASED / str(version), home)
    if not with_catalog:
        (home / "catalog.sqlite").unlink()
    assert contents(home) == json.loads((RELEASED / f"{version}.json").read_bytes())
    store = Store(home)
    assert [hit.turn.row.number for hit in search(store, "parse_args 谢谢")] == [1]
    assert check(store.session("last"))[1:] == (8, [], [])
