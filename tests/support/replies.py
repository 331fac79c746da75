"""Reads replies as the recorder does, checking what every fold promises on the way."""

import copy
import json
import re
from collections import defaultdict
from functools import reduce
from itertools import pairwise
from operator import getitem
from urllib.parse import urlsplit

from tapd.llm.dialect import Memo
from tapd.llm.dialects import dialect_for, dialect_named
from tapd.llm.streams import event_reader
from tests.support.shared import SHARED

CORPUS = sorted((SHARED / "corpus").glob("*/*.meta.json"))


class Folded:
    def __init__(self, dialect_name, events):
        dialect = dialect_named(dialect_name)
        fold = dialect.fold()
        untouched = copy.deepcopy(events)
        self.deltas = []
        for event in events:
            for delta in fold.feed(event):
                assert type(delta.text) is str
                assert not delta.path or reduce(getitem, delta.path, event) == delta.text
                self.deltas.append(delta)
        self.message = fold.message()
        assert events == untouched
        self.finished = fold.finished
        self.reply = dialect.read_reply(self.message)

    def streamed(self, kind):
        """The text of each block that has deltas of this kind."""
        blocks = defaultdict(str)
        for delta in self.deltas:
            if delta.kind == kind:
                blocks[delta.block] += delta.text
        return list(blocks.values())

    @property
    def opened(self):
        return [(delta.call_id, delta.name) for delta in self.deltas if delta.name]


class Exchange:
    """One case of the corpus."""

    def __init__(self, meta_path):
        self.meta = json.loads(meta_path.read_bytes())
        name = meta_path.name.removesuffix(".meta.json")
        self.request = json.loads(meta_path.with_name(f"{name}.request.json").read_bytes())
        self.body = next(meta_path.parent.glob(f"{name}.response.*")).read_bytes()
        url = urlsplit(self.meta["url"])
        self.host, self.path = url.netloc, url.path
        self.dialect = dialect_for(url.path)
        self.streamed = event_reader(self.meta["content_type"], self.body) is not None

    def events(self, pieces=None):
        pieces = pieces or [self.body]
        reader = event_reader(self.meta["content_type"], pieces[0])
        return read_events(reader, pieces)

    def fold(self, pieces=None):
        return Folded(self.dialect.name, [each.value for each in self.events(pieces) if each.value])

    def reply(self):
        return (
            self.fold().reply if self.streamed else self.dialect.read_reply(json.loads(self.body))
        )


def read_events(reader, pieces):
    events = [event for piece in pieces for event in reader.receive_data(piece)]
    return events + reader.receive_eof()


def read_request(dialect_name, request, path=""):
    return dialect_named(dialect_name).read_request(path, request, Memo())


def cut(data, places):
    """`data` in pieces, none of them empty."""
    edges = sorted({0, len(data), *(place % (len(data) + 1) for place in places)})
    return [data[start:end] for start, end in pairwise(edges)]


def digests(blocks):
    return [block.digest for block in blocks]


def sample_events(exchange):
    """A few events of each kind from a stream, or else the whole reply as if it were one."""
    if not exchange.streamed:
        return [json.loads(exchange.body)]
    seen = defaultdict(list)
    for position, event in enumerate(exchange.events()):
        if event.value:
            seen[re.sub(rb':\s*(?:"(?:[^"\\]|\\.)*"|\d+)', b"", event.data), event.name].append(
                (position, event.value)
            )
    return [value for _, value in sorted(pair for pairs in seen.values() for pair in pairs[:2])]
