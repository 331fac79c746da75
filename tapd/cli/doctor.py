"""`tapd doctor`: why nothing is being recorded."""

import sys
from typing import Any

import click

from tapd.cli.launching import steering_options
from tapd.cli.options import json_option
from tapd.cli.terminal import Styled, one_line, print_json, say
from tapd.launch.doctor import examine
from tapd.launch.options import Options

_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


@click.command(context_settings={"allow_interspersed_args": False})
@steering_options
@json_option
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
def doctor(command: tuple[str, ...], as_json: bool, **named: Any) -> None:
    """Check what would keep calls from being recorded. Exits 1 on finding a problem.

    COMMAND is not run; its settings are read.

    \b
      tapd doctor
      tapd doctor -- claude
    """
    findings = list(examine(list(command) or None, Options(**named)))
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        for check, state, detail in findings:
            say(Styled(f"{state:8}", _COLOURS[state]), f"{check:9}", one_line(detail))
    sys.exit(1 if any(finding.state == "problem" for finding in findings) else 0)
