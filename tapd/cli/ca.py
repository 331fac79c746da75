"""`tapd ca`: the local certificate authority."""

import shlex
from pathlib import Path

import click

from tapd.launch import system_trust
from tapd.launch.steering import CA_FOLDER
from tapd.net.authority import Authority
from tapd.store.home import store_root


@click.group()
def ca() -> None:
    """Show the local CA, or have the whole system trust it."""


@ca.command()
def path() -> None:
    """Print the path of the CA's certificate."""
    click.echo(_certificate())


@ca.command()
def trust() -> None:
    """Add the CA to the macOS keychain or the Linux trust stores.

    Only programs that ignore the CA variables need this, such as desktop apps.
    """
    trust_system_wide()


@ca.command()
def untrust() -> None:
    """Take the CA out of the stores that `tapd ca trust` put it in."""
    _carry_out(system_trust.untrusting_commands(_certificate()))
    click.echo("The system does not trust tapd's CA.", err=True)


def trust_system_wide() -> None:
    _carry_out(system_trust.trusting_commands(_certificate()))
    click.echo("The system trusts tapd's CA. `tapd ca untrust` undoes this.", err=True)


def _certificate() -> Path:
    return Authority(store_root() / CA_FOLDER).certificate_path


def _carry_out(commands: list[system_trust.Command]) -> None:
    for command in commands:
        click.echo(f"$ {shlex.join(command)}", err=True)
        system_trust.carry_out(command)
