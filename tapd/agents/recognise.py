"""Tells which agent a command runs, through paths and through launchers such as npx."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from tapd.agents.model import Agent, Invocation
from tapd.agents.table import AGENTS, UNKNOWN
from tapd.errors import TapdError

# Programs that run another, named among their arguments.
_LAUNCHERS = {
    *("npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "node", "bun", "deno"),
    *("uvx", "uv", "pipx", "python"),
    *("env", "nice", "nohup", "time", "caffeinate", "mise"),
}
_LAUNCHER_VERBS = {"exec", "dlx", "run", "tool", "x"}
_OPTIONS_WITH_VALUE = {
    *("-p", "--package", "--registry", "-r", "--require", "--import"),
    *("--from", "--with", "--python", "--spec", "-n", "-u"),
}


def invocation(
    command: Sequence[str] | None, client: str | None, environment: Mapping[str, str], folder: Path
) -> Invocation:
    """Understand a command. If empty or led by an option, it is just the client's arguments.

    None stands for whatever the user will start by hand.
    """
    if command is None:
        agent = agent_named(client)._replace(shell_hook="") if client else UNKNOWN
        return Invocation(agent, [""], 1, environment, folder)
    if not command or command[0].startswith("-"):
        call = Invocation(agent_named(client or "claude"), ["", *command], 1, environment, folder)
        call.command[0] = call.agent.adapter.locate(call)
        return call
    index = _program_index(command)
    agent = agent_named(client) if client else agent_of(_unambiguous(command[index], environment))
    return Invocation(agent, command, index + 1, environment, folder)


def agent_named(client: str) -> Agent:
    if client not in AGENTS:
        raise TapdError(f"unknown client {client!r}: choose from {', '.join(AGENTS)}")
    return AGENTS[client]


def agent_of(program: str) -> Agent:
    """The agent behind a command's name, a package's name or the path of either."""
    folder, name = os.path.split(program.removeprefix("npm:"))
    name = name.partition("@")[0].partition("==")[0]  # less any version
    path = os.path.join(folder, name)

    def is_part_of(package: str) -> bool:
        installed = f"/{package}/" if "/" in package or "." in package else f"_modules/{package}/"
        return path == package or installed in path

    by_package = (agent for agent in AGENTS.values() if any(map(is_part_of, agent.packages)))
    by_name = (agent for agent in AGENTS.values() if name in agent.commands)
    return next(by_package, None) or next(by_name, UNKNOWN)


def _unambiguous(program: str, environment: Mapping[str, str]) -> str:
    """Where two agents answer to one name, only the place of installation tells them apart."""
    name = os.path.basename(program)
    if sum(name in agent.commands for agent in AGENTS.values()) < 2:
        return program
    from shutil import which

    installed = os.path.realpath(which(program, path=environment.get("PATH")) or program)
    return installed if agent_of(installed).name else program


def _program_index(command: Sequence[str]) -> int:
    """Where the program itself is named, after any launchers and their options."""
    launched = False
    words = enumerate(command)
    for index, word in words:
        if os.path.basename(word).rstrip("0123456789.") in _LAUNCHERS:
            launched = True
        elif launched and word in _OPTIONS_WITH_VALUE:
            next(words, None)
        elif not launched or not _is_launcher_word(word):
            return index
    return 0


def _is_launcher_word(word: str) -> bool:
    is_assignment = "=" in word and "==" not in word
    return word.startswith("-") or word in _LAUNCHER_VERBS or is_assignment
