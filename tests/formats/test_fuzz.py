"""Whatever stands in a field of a source, the import ends, and what it stored can be exported."""

import json
import os
import random

import pytest

from tests.formats.test_traces import har_entry
from tests.formats.test_transcripts import CURSOR_ROWS, ROLLOUTS, rollout, two_turns
from tests.support.formats import exported, imported, records, save, stamp, tap_record
from tests.support.recording import Planter, asking, saying, streaming

ODD = [None, True, -1, 2**63, 1e300, "", "x", "http://[", "\0", [], [1], [{}], {}, {"a": None}]
CASES = int(os.environ.get("TAPD_FUZZ_CASES", 60))


def spoilt(rows, chance):
    """A copy in which one value is another, or gone."""
    rows = json.loads(json.dumps(rows))
    holder, key = rows, chance.randrange(len(rows))
    while type(holder[key]) in (dict, list) and holder[key] and chance.random() < 0.8:
        holder = holder[key]
        key = chance.choice(list(holder if type(holder) is dict else range(len(holder))))
    if chance.random() < 0.1:
        del holder[key]
    else:
        holder[key] = chance.choice(ODD)
    return rows


def own_records():
    with Planter() as planted:
        trace = {"rules": [], "validation": "passed", "stages": [{"name": "cache", "ms": 1}]}
        planted.call(asking("hi"), streaming("a"), trace=trace)
    return records()


@pytest.mark.parametrize("kind", ["own", "claude-tap", "json", "har", "claude", "codex", "cursor"])
def test_no_field_can_stop_an_import_or_a_later_export(kind, tmp_path):
    own = own_records()
    listed = json.loads(exported("json"))
    codex = rollout(tmp_path / "r", ROLLOUTS["records"]).read_text().splitlines()
    chance, rows = random.Random(kind), []
    for number in range(CASES):
        apart = {"turn": number + 2, "timestamp": stamp(100 * number)}
        reply = {"text": json.dumps(saying("ok"))}
        sound = {
            "own": [own[0] | apart | {"session": f"s{number % 3}"}],
            "claude-tap": [tap_record(2) | apart],
            "json": [listed[0] | apart | {"session": "s"}],
            "har": [har_entry("https://h/v1/messages", asking("hi"), reply, 100 * number)],
            "claude": [row | {"uuid": f"{number}{row['uuid']}"} for row in two_turns(began=number)],
            "codex": [json.loads(line) | {"timestamp": stamp(number)} for line in codex],
            "cursor": CURSOR_ROWS,
        }[kind]
        rows += spoilt(sound, chance) if number else sound
    documents = {"har": [{"log": {"entries": rows}}], "json": [rows]}
    assert imported(save(tmp_path / "source", documents.get(kind, rows)))["turns"] > CASES / 10
    for name in ("jsonl", "json", "markdown", "har", "trace", "otlp", "flame"):
        assert exported(name, "--all", "--content")
