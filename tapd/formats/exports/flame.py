"""Flame graphs of where the time went, as one SVG without scripts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from zlib import crc32

from tapd import units
from tapd.formats.exports.job import Export
from tapd.formats.exports.trace import stage_times
from tapd.store.rows import TurnRow
from tapd.store.session import Turn

_WIDTH, _MARGIN, _ROW, _TITLE = 1200, 10, 22, 44
_CHARACTER = 7.3  # pixels, of the labels' font
_WAITING = ("upstream", "reply", "backoff")  # the gateway's stages that a provider decides
_STYLE = "text{font:12px monospace;fill:#111}.title{font:bold 15px sans-serif}rect{stroke:#fff}"


class _Frame:
    def __init__(self) -> None:
        self.ms = 0.0
        self.count = 0
        self.children: defaultdict[str, _Frame] = defaultdict(_Frame)

    def add(self, stack: Sequence[str], times: dict[str, float]) -> None:
        """Count one call, with the `times` of its stages, under `stack`."""
        self.ms += sum(times.values())
        self.count += 1
        if stack:
            self.children[stack[0]].add(stack[1:], times)
        for name, ms in () if stack else times.items():
            self.children[name].ms += ms
            self.children[name].count += 1

    @property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children.values()), default=0)


def write(export: Export) -> Iterator[bytes]:
    whole, gateway = _Frame(), _Frame()
    for session in export.sessions:
        rows: dict[int | None, TurnRow] = {}
        for row, stages in export.each(_stages, session):
            rows[row.number] = row
            whole.add([row.kind, row.model or "unknown model"], stages or _phases(row))
            if (parent := rows.get(row.parent)) and parent.tools:
                ended = parent.started * 1000 + (parent.duration_ms or 0)
                tools = " + ".join(sorted(set(parent.tools.split())))
                whole.add([row.kind, "tools"], {tools: max(0, row.started * 1000 - ended)})
            if stages:
                gateway.add([], {name: ms for name, ms in stages.items() if name not in _WAITING})
    graphs = {"Where the time went": whole}
    if gateway.count:
        graphs["What the gateway added"] = gateway
    yield "\n".join(_drawing(graphs)).encode()


def _stages(turn: Turn) -> tuple[TurnRow, dict[str, float]]:
    return turn.row, stage_times(turn)


def _phases(row: TurnRow) -> dict[str, float]:
    total = row.duration_ms or 0
    if row.state != "complete" or row.ttft_ms is None:
        return {"call" if row.state == "complete" else row.state: total}
    return {"until the first token": row.ttft_ms, "streaming": max(0, total - row.ttft_ms)}


def _drawing(graphs: dict[str, _Frame]) -> Iterator[str]:
    height = sum(_TITLE + root.depth * _ROW for root in graphs.values()) + _MARGIN
    box = f'width="{_WIDTH}" height="{height}" viewBox="0 0 {_WIDTH} {height}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {box}><style>{_STYLE}</style>'
    yield '<rect width="100%" height="100%" fill="#fff"/>'
    bottom = 0
    for title, root in graphs.items():
        yield f'<text class="title" x="{_MARGIN}" y="{bottom + _TITLE - 14}">{title}</text>'
        bottom += _TITLE + root.depth * _ROW
        yield from _frames("all", root, root.ms, _MARGIN, bottom - _ROW)
    yield "</svg>\n"


def _frames(name: str, frame: _Frame, total: float, x: float, y: int) -> Iterator[str]:
    share = frame.ms / total if total else 0
    width = share * (_WIDTH - 2 * _MARGIN)
    name = "".join(each if each.isprintable() else "?" for each in name[:200])
    label = f"{name} {units.duration(frame.ms)}"
    room = int((width - 6) / _CHARACTER)
    shown = label if len(label) <= room else f"{label[: room - 1]}…" if room > 3 else ""
    tip = f"{label}, {units.percent(share)}, {units.counted(frame.count, 'time')}"
    yield (
        f"<g><title>{escape(tip)}</title>"
        f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{_ROW}" rx="2" '
        f'fill="hsl({8 + crc32(name.encode()) % 44},90%,68%)"/>'
        f'<text x="{x + 4:.1f}" y="{y + 15}">{escape(shown)}</text></g>'
    )
    for child_name, child in frame.children.items():
        yield from _frames(child_name, child, total, x, y - _ROW)
        x += child.ms / frame.ms * width if frame.ms else 0
