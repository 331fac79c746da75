"""One provider with every contender in front of it, each reached by a lane of its own."""

import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from tapd.bench.client import Client, Route, Timing
from tapd.bench.contenders import Contender, Setting, Tapd
from tapd.bench.processes import Server, free_port
from tapd.bench.provider import Provider
from tapd.bench.workloads import Call
from tapd.errors import TapdError
from tapd.net.tee import BATCH_DELAY

DIRECT = "no proxy"
_AFTERMATH = 0.005  # seconds, for what a contender does just after its reply


class Lane:
    """A way to the provider: straight there, or through `servers`, of which the first relays."""

    def __init__(
        self, name: str, provider: Provider, route: Route, servers: Sequence[Server] = ()
    ) -> None:
        self.name = name
        self.provider = provider
        self.route = route
        self.servers = servers
        self.calls = 0
        self.stored_bytes: int | None = None  # known once its contender has stopped
        self._client: Client | None = None

    def time(self, call: Call) -> Timing:
        """Make one call, and check its reply. The connection is kept until `hang_up`."""
        self._client = self._client or Client(self.route)
        self.provider.answer_with(call.answer)
        try:
            timing = self._client.time(call)
        except (EOFError, OSError, TapdError) as error:
            raise TapdError(f"{self.name} failed on {call.path}: {error}") from error
        if timing.reply != b"".join(call.answer.events):
            raise TapdError(f"{self.name} changed the reply to {call.path}")
        self.calls += 1
        return timing

    def hang_up(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    def settle(self) -> None:
        """Wait for what follows a reply, which would else be charged to the next contender."""
        time.sleep(_AFTERMATH + BATCH_DELAY * self.name.startswith(Tapd.name))
        for server in self.servers:
            server.catch_up()

    def cpu_seconds(self) -> float:
        return sum(server.cpu_seconds() for server in self.servers)

    def memory_bytes(self) -> int:
        return sum(server.memory_bytes() for server in self.servers)


@contextmanager
def scratch_provider(tls: bool) -> Iterator[tuple[Path, Provider]]:
    with (
        tempfile.TemporaryDirectory(prefix="tapd-bench-") as scratch,
        Provider(Path(scratch, "provider") if tls else None) as provider,
    ):
        yield Path(scratch), provider


@contextmanager
def open_lanes(
    contenders: Sequence[Contender], *, tls: bool, viewer: bool = False
) -> Iterator[list[Lane]]:
    """The direct lane, then the contenders'. On leaving, each must have recorded every call."""
    with scratch_provider(tls) as (scratch, provider):
        settings = [Setting(scratch / each.name, free_port(), provider) for each in contenders]
        entries = list(zip(contenders, settings, strict=True))
        with ExitStack() as stack:
            started = [_start(*entry, viewer, stack) for entry in entries]
            lanes = [_join(*e, servers, stack) for e, servers in zip(entries, started, strict=True)]
            direct = Lane(DIRECT, provider, Route(provider.port, provider.ca))
            stack.callback(direct.hang_up)
            yield [direct, *lanes]
        for (contender, setting), lane in zip(entries, lanes, strict=True):
            if contender.records:
                lane.stored_bytes = contender.stored_bytes(setting)
                _require_recorded(contender, setting, lane.calls)


def record(store: Path, calls: Iterable[Call]) -> None:
    """Make `calls` one session of the store at `store`, by sending them through tapd."""
    with scratch_provider(tls=False) as (scratch, provider):
        setting = Setting(scratch, free_port(), provider)
        variables = {"TAPD_HOME": str(store.resolve())}
        with (
            Server(Tapd().serve(setting), setting.port, scratch, variables) as server,
            closing(Client(Route(setting.port))) as client,
        ):
            for number, call in enumerate(calls):
                provider.answer_with(call.answer._replace(gap=0))
                client.time(call)
                if number % 20 == 0:
                    server.find_children()
                server.catch_up()  # no model is this fast, and the recorder's queue is bounded


def _start(contender: Contender, setting: Setting, viewer: bool, stack: ExitStack) -> list[Server]:
    setting.store.mkdir(0o700, parents=True)
    commands = {setting.port: contender.serve(setting)}
    if viewer and (command := contender.view(port := free_port())):
        commands[port] = command
    variables = contender.variables(setting)
    servers = [Server(command, port, setting.home, variables) for port, command in commands.items()]
    for server in servers:
        stack.callback(server.stop)
    return servers


def _join(contender: Contender, setting: Setting, servers: list[Server], stack: ExitStack) -> Lane:
    for server in servers:
        server.wait_until_listening()
    route = Route(setting.port)
    if setting.forward:
        route = Route(setting.port, contender.certificate(setting), setting.provider.port)
    lane = Lane(contender.name, setting.provider, route, servers)
    stack.callback(lane.hang_up)
    return lane


def _require_recorded(contender: Contender, setting: Setting, calls: int) -> None:
    if (recorded := contender.count_recorded(setting)) != calls:
        raise TapdError(f"{contender.name} recorded {recorded} of {calls} calls")
