"""Fuzzes the segment reader, and the splitter that fills it. Needs atheris.

python -m tests.fuzz.segments -max_total_time=60
"""

import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tapd.store", "tapd.record.splitting"]):
    from tapd.record.splitting import Splitter
    from tapd.store.exchange import Exchange, Shelf
    from tapd.store.segment import Damaged, Kind, Segment

import orjson

from tapd.store.home import segment_path
from tests.support.recording import Planter, asking, streaming

ROOT = Path(tempfile.mkdtemp())
with Planter(ROOT) as planted:
    for length in (1, 3, 5):
        planted.call(asking(*"abcde"[:length]), streaming("ok"))
WHOLE = segment_path(ROOT, planted.id).read_bytes()
REQUEST = orjson.dumps(asking("a", "b", "c", tools=[{"name": "t"}], request={"system": "s" * 300}))


class NoSecrets:
    def body(self, data):
        return data


SPLITTER = Splitter(NoSecrets())


def exchanges(data):
    path = ROOT / "trial.seg"
    path.write_bytes(data)
    found = set()
    with closing(Segment(path)) as segment:
        for record in segment.scan():
            with suppress(Damaged):
                if record.kind == Kind.RESPONSE:
                    request_at = segment.read(record.offset).fields["request"]
                    exchange = Exchange(Shelf(segment), request_at, record.offset)
                    found.add((exchange.request_body, exchange.response.body))
    return found


TRUE = exchanges(WHOLE)


def edited(source, original, spared=0):
    data = bytearray(original)
    for _ in range(source.ConsumeIntInRange(1, 5)):
        at = source.ConsumeIntInRange(spared, max(spared, len(data)))
        removed, added = source.ConsumeIntInRange(0, 9), source.ConsumeIntInRange(0, 9)
        data[at : at + removed] = source.ConsumeBytes(added)
    return bytes(data)


def fuzz(data):
    source = atheris.FuzzedDataProvider(data)
    if source.ConsumeBool():
        assert exchanges(edited(source, WHOLE, spared=15)) <= TRUE
    else:
        request = edited(source, REQUEST)
        body = SPLITTER.split(request)
        assert body.to_bytes() == request
        with suppress(orjson.JSONDecodeError):
            assert body.parse() in (orjson.loads(request), None)


atheris.Setup(sys.argv, fuzz)
atheris.Fuzz()
