"""Figures, each with its ratio and target, as Markdown and as JSON."""

import os
import platform
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import orjson

from tapd.llm.jsontext import JsonObject


@dataclass(frozen=True)
class Target:
    """At most `ratio` times the best of `rivals` in the same run; with no rivals, at most that."""

    ratio: Fraction | float
    rivals: tuple[str, ...] = ()
    at_least: bool = False  # for a rate, where more is better

    def __str__(self) -> str:
        bound = f"{'≥' if self.at_least else '≤'} {self.ratio}"
        if not self.rivals:
            return bound
        return f"{bound} of {self.rivals[0] if len(self.rivals) == 1 else 'the better peer'}"


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    values: dict[str, float]  # by contender; the target is for "tapd"
    target: Target | None = None
    group: str = ""  # the figures of a group share a table

    @property
    def ratio(self) -> float | None:
        """tapd's value over that of the best rival that took part."""
        if not self.target:
            return None
        rivals = [self.values[name] for name in self.target.rivals if name in self.values]
        best = (max if self.target.at_least else min)(rivals, default=0)
        return self.values["tapd"] / best if best > 0 and "tapd" in self.values else None

    @property
    def met(self) -> bool | None:
        """None where there is no target, or nothing to hold against it."""
        if not self.target:
            return None
        value = self.ratio if self.target.rivals else self.values.get("tapd")
        if value is None:
            return None
        return value >= self.target.ratio if self.target.at_least else value <= self.target.ratio


def as_markdown(figures: Sequence[Figure]) -> str:
    """A table for each group, padded so that it reads at a terminal too."""
    sections = []
    for group in dict.fromkeys(figure.group for figure in figures):
        table = _table([figure for figure in figures if figure.group == group])
        sections.append(f"### {group}\n\n{table}" if group else table)
    return "\n\n".join(sections)


def describe_machine() -> str:
    system = f"{platform.system()} {platform.machine()}"
    return f"{system}, {os.cpu_count()} cores, Python {platform.python_version()}"


def as_json(figures: Iterable[Figure]) -> bytes:
    rows: list[JsonObject] = [
        {
            "group": figure.group,
            "name": figure.name,
            "unit": figure.unit,
            "values": figure.values,
            "ratio": figure.ratio,
            "target": str(figure.target) if figure.target else None,
            "met": figure.met,
        }
        for figure in figures
    ]
    return orjson.dumps(rows, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def publish(figures: Sequence[Figure], json_path: Path | None = None) -> int:
    """Print the tables, write the JSON, and return an exit code: 1 if a target was missed."""
    print(as_markdown(figures))
    if json_path:
        json_path.parent.mkdir(parents=True, exist_ok=True)
        json_path.write_bytes(as_json(figures))
    return int(any(figure.met is False for figure in figures))


def rounded(value: float) -> str:
    """Three digits or so, and never an exponent."""
    decimals = 0 if abs(value) >= 100 or isinstance(value, int) else 1 if abs(value) >= 10 else 2
    return f"{value:,.{3 if 0 < abs(value) < 0.1 else decimals}f}"


def _table(figures: list[Figure]) -> str:
    names = list(dict.fromkeys(name for figure in figures for name in figure.values))
    judged = any(figure.met is not None for figure in figures)
    rows = [["figure", *names, *(["ratio", "target", "met"] if judged else [])]]
    for figure in figures:
        cells = [rounded(figure.values[name]) if name in figure.values else "" for name in names]
        label = f"{figure.name}, {figure.unit}" if figure.unit else figure.name
        rows.append([label, *cells, *(_verdict(figure) if judged else [])])
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    padded = (" | ".join(map(str.ljust, row, widths)) for row in rows)
    return "\n".join(f"| {line} |" for line in padded)


def _verdict(figure: Figure) -> list[str]:
    ratio = figure.ratio
    shown = "" if ratio is None else f"1/{1 / ratio:.1f}" if 0 < ratio < 0.67 else f"{ratio:.2f}"
    return [shown, str(figure.target or ""), {True: "yes", False: "NO", None: ""}[figure.met]]
