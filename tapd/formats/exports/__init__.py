"""The table of export formats. Each is a module with `write(export)`, which yields its bytes."""

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

if TYPE_CHECKING:
    from tapd.formats.exports.job import Export
    from tapd.store.session import Session


class Format(NamedTuple):
    module: str  # empty for the viewer's page, which the viewer writes
    media_type: str
    endings: tuple[str, ...]  # of a file's name; the first is the usual one
    takes_many: bool = True  # sessions


# The first format that has a name's ending is the one for that name.
FORMATS = {
    "html": Format("", "text/html", (".html", ".htm"), takes_many=False),
    "prompt-md": Format(
        "prompt_md",
        "text/markdown",
        (".prompt.md", ".system.md", ".prompt.markdown", ".system.markdown"),
        takes_many=False,
    ),
    "markdown": Format("markdown", "text/markdown", (".md", ".markdown")),
    "har": Format("har", "application/json", (".har",)),
    "otlp": Format("otlp", "application/x-ndjson", (".otlp.jsonl", ".otlp.json", ".otlp")),
    "trace": Format("trace", "application/x-ndjson", (".calls.jsonl",)),
    "flame": Format("flame", "image/svg+xml", (".svg",)),
    "jsonl": Format("jsonl", "application/x-ndjson", (".jsonl", ".ctap.json")),
    "json": Format("messages", "application/json", (".json",)),
}


def format_for(file_name: str) -> str:
    """The format that a file's name asks for; `jsonl` if it asks for none."""
    dotted = f".{file_name.lower()}"
    return next((name for name, each in FORMATS.items() if dotted.endswith(each.endings)), "jsonl")


def write_export(name: str, export: "Export", out: BinaryIO) -> None:
    """Write in any format but `html`. Raises Damaged at the end if turns had to be left out."""
    parts: Iterable[bytes] = import_module(f"{__name__}.{FORMATS[name].module}").write(export)
    for part in parts:
        out.write(part)
    export.check()


def write_session(name: str, session: "Session", out: BinaryIO) -> None:
    from tapd.formats.exports.job import Export

    write_export(name, Export([session]), out)
