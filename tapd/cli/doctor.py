"""`tapd doctor`: why nothing is being recorded."""

import json
import sys
from typing import Any

import click

from tapd.cli.run import printable, steering_options
from tapd.launch.doctor import examine
from tapd.launch.options import Options

_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


@click.command(context_settings={"allow_interspersed_args": False})
@steering_options
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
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
        click.echo(json.dumps([finding._asdict() for finding in findings], indent=2))
    else:
        for check, state, detail in findings:
            click.echo(f"{click.style(f'{state:8}', _COLOURS[state])}{check:9}{printable(detail)}")
    sys.exit(1 if any(finding.state == "problem" for finding in findings) else 0)
