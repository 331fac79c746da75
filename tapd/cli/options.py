"""The options that several commands share. Light, as it precedes the agent's start."""

from pathlib import Path
from typing import Any

import click


class _WholeNumber(click.types.IntParamType):
    """From 0 to `most`. Unlike `IntRange`, it keeps those bounds out of the help."""

    def __init__(self, most: int) -> None:
        self._range = click.IntRange(0, most)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        return self._range.convert(super().convert(value, param, ctx), param, ctx)


COUNT = _WholeNumber(10**9)
PORT = _WholeNumber(65535)
PATH = click.Path(path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
host_option = click.option(
    "--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen. Default: loopback."
)
no_viewer_option = click.option("--no-viewer", is_flag=True, help="Do not start the viewer.")
no_open_option = click.option("--no-open", is_flag=True, help="Do not open a browser tab.")
