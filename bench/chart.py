"""Draw the JSON of a benchmark as an SVG: a panel of bars for each figure that has rivals."""

from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import TextIO

import click
import orjson

from tapd.bench.report import rounded
from tapd.bench.workloads import SHAPES
from tapd.llm.jsontext import JsonObject

LEFT_TO_THE_TABLES = tuple(f", {shape} turn" for shape in SHAPES if shape != "claude")

COLUMNS = 2
PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH = 430, 86, 280
LINE = 21
MARGIN = 16

STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title, text.ours { font-weight: 600 }
.note { fill: #59636e }
rect { fill: #afb8c1 } rect.ours { fill: #0969da } rect.paper { fill: #fff }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .note { fill: #9198a1 }
  rect { fill: #656c76 } rect.ours { fill: #4493f8 } rect.paper { fill: #0d1117 }
}
"""


def draw(figures: list[JsonObject], caption: str) -> str:
    panel_height = LINE * (2 + max(len(figure["values"]) for figure in figures))
    width = 2 * MARGIN + COLUMNS * PANEL_WIDTH
    height = 2 * MARGIN + panel_height * -(-len(figures) // COLUMNS)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img">',
        f"<title>{escape(caption)}</title>",
        f"<style>{STYLE}</style>",
        '<rect class="paper" width="100%" height="100%" rx="6"/>',
    ]
    for number, figure in enumerate(figures):
        row, column = divmod(number, COLUMNS)
        x, y = MARGIN + column * PANEL_WIDTH, MARGIN + row * panel_height
        lines += [f'<g transform="translate({x} {y})">', *panel(figure), "</g>"]
    lines.append(f'<text class="note" x="{MARGIN}" y="{height - MARGIN}">{escape(caption)}</text>')
    return "\n".join([*lines, "</svg>\n"])


def panel(figure: JsonObject) -> Iterator[str]:
    """Bars start at zero, and the longest fills the panel."""
    title = f"{figure['name']}, {figure['unit']}"
    yield f'<text class="title" y="13">{escape(title)}</text>'
    longest = max(figure["values"].values())
    for number, (name, value) in enumerate(figure["values"].items(), 1):
        y = number * LINE + 2
        length = max(1.0, BAR_WIDTH * value / longest)
        kind = ' class="ours"' if name == "tapd" else ""
        yield f'<text{kind} y="{y + 12}">{escape(name)}</text>'
        yield f'<rect{kind} x="{LABEL_WIDTH}" y="{y}" width="{length:.1f}" height="15" rx="2"/>'
        yield f'<text{kind} x="{LABEL_WIDTH + length + 6:.1f}" y="{y + 12}">{rounded(value)}</text>'


@click.command(help=__doc__)
@click.argument("results", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--group", default="Forward", show_default=True, help="How the table's title starts.")
@click.option("-o", "--output", type=click.File("w", "utf-8"), default="-")
def main(results: Path, group: str, output: TextIO) -> None:
    figures = [
        figure
        for figure in orjson.loads(results.read_bytes())
        if figure["group"].startswith(group) and figure["ratio"] is not None
        if not figure["name"].endswith(LEFT_TO_THE_TABLES)
    ]
    if not figures:
        raise click.ClickException(f"{results} has no figure with rivals in the group {group!r}")
    output.write(draw(figures, f"{figures[0]['group']}. Shorter is better."))


if __name__ == "__main__":
    main()
