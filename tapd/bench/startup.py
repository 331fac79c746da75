"""The time from typing a command to the start of the agent that it records."""

import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from tapd.bench.contenders import Contender, Setting
from tapd.bench.lanes import scratch_provider
from tapd.bench.processes import Server, clean_environment, free_port
from tapd.bench.provider import Provider
from tapd.bench.timing import turn_about
from tapd.errors import TapdError

_STAND_IN = "#!/bin/sh\necho started\n"


def startup_ms(
    contenders: Mapping[str, Contender], rounds: int, *, tls: bool, viewer: bool = False
) -> dict[str, float]:
    """The median for each that launches agents, after a first run that makes its CA and caches."""
    with scratch_provider(tls) as (scratch, provider), ExitStack() as stack:
        agent = scratch / "bin/claude"
        agent.parent.mkdir()
        agent.write_text(_STAND_IN)
        agent.chmod(0o755)
        timers = {
            name: timer
            for name, contender in contenders.items()
            if (timer := _timer(contender, scratch / name, provider, agent, viewer, stack))
        }
        times = turn_about(timers, range(rounds + 1))
    return {name: statistics.median(values[1:]) for name, values in times.items()}


def _timer(
    contender: Contender,
    home: Path,
    provider: Provider,
    agent: Path,
    viewer: bool,
    stack: ExitStack,
) -> Callable[[int], float] | None:
    setting = Setting(home, free_port(), provider)
    if not (command := contender.launch(setting, setting.port if viewer else None)):
        return None
    variables = contender.variables(setting)
    if viewer and (view := contender.view(setting.port)):
        stack.enter_context(Server(view, setting.port, home, variables))
    environment = clean_environment(home) | variables | {"ANTHROPIC_BASE_URL": provider.url}
    environment["PATH"] = f"{agent.parent}:{environment['PATH']}"

    def run(_: int) -> float:
        start = time.perf_counter()
        with subprocess.Popen(
            command,
            env=environment,
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as process:
            assert process.stdout
            line = process.stdout.readline()
            elapsed = time.perf_counter() - start
            messages = process.communicate()[1].decode(errors="replace").strip()
        if line != b"started\n":
            raise TapdError(f"{contender.name} did not start the agent: {messages[-300:]}")
        return elapsed * 1000

    return run
