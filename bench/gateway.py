"""`tapd gateway`, recording, beside LiteLLM's proxy. Exits with 1 if tapd misses a target.

Both translate every call, between a client and a provider on loopback that sends its reply without
a pause. Each reply must have the provider's text and calls, and tapd must have recorded them all.
"""

import itertools
import sys
import sysconfig
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import orjson
from peers import OUT, install, versions

from tapd.bench.client import Client, Route
from tapd.bench.contenders import Setting, Tapd
from tapd.bench.lanes import DIRECT, Lane, scratch_provider
from tapd.bench.processes import HOST, Server, free_port
from tapd.bench.report import Figure, Target, describe_machine, publish
from tapd.bench.timing import median_excess, turn_about
from tapd.bench.workloads import Answer, Call, agent_session, small_calls
from tapd.bench.workloads.call import FAKE_KEY
from tapd.errors import TapdError
from tapd.llm.dialects import dialect_for
from tapd.llm.streams import event_reader

PEER = "LiteLLM"
TOKEN = f"sk-{FAKE_KEY}"
CONNECTIONS = 16


class Direction(NamedTuple):
    name: str
    client: str  # the shape of the requests
    provider: str  # and of the replies
    provider_path: str
    model: str


DIRECTIONS = [
    Direction("Chat on Anthropic", "chat", "claude", "/v1/messages", "claude-sonnet-4-5"),
    Direction("Messages on Chat", "claude", "chat", "/v1/chat/completions", "local"),
]


def start_tapd(setting: Setting) -> Server:
    url = setting.provider.url
    config = {
        "upstreams": {"anthropic": {"url": url, "key_env": "KEY"}, "openai": {"url": url}},
        "models": {"local": {"upstream": "openai"}},
        "limits": {"per_address": 10**7, "per_key": 10**7},
    }
    command = [Path(sysconfig.get_path("scripts"), "tapd"), "gateway"]
    variables = {"TAPD_HOME": str(setting.store), "TAPD_GATEWAY_TOKEN": TOKEN}
    return start(command, config, setting, variables | {"KEY": f"provider-{FAKE_KEY}"})


def start_litellm(setting: Setting, folder: Path) -> Server:
    url = setting.provider.url
    models = {
        "claude-sonnet-4-5": {"model": "anthropic/claude-sonnet-4-5", "api_base": url},
        "local": {"model": "hosted_vllm/local", "api_base": f"{url}/v1"},
    }
    config = {
        "model_list": [
            {"model_name": name, "litellm_params": route | {"api_key": FAKE_KEY}}
            for name, route in models.items()
        ],
        "litellm_settings": {"drop_params": True, "telemetry": False},
        "general_settings": {"master_key": TOKEN},
    }
    offline = ("LITELLM_LOCAL_MODEL_COST_MAP", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS")
    variables = dict.fromkeys(offline, "True") | {"LITELLM_LOG": "ERROR", "HF_HUB_OFFLINE": "1"}
    return start([folder / "litellm", "--host", HOST], config, setting, variables)


def start(
    command: list[object], config: object, setting: Setting, variables: dict[str, str]
) -> Server:
    setting.home.mkdir()
    (path := setting.home / "config.yaml").write_bytes(orjson.dumps(config))
    words = [*map(str, [*command, "--config", path, "--port", setting.port])]
    return Server(words, setting.port, setting.home, variables)


def crossing(
    direction: Direction, asked: Iterable[Call], answered: Iterable[Call]
) -> Iterator[Call]:
    """The same session in two APIs gives the client's requests and the provider's replies."""
    for call, other in zip(asked, answered, strict=True):
        body = orjson.dumps(orjson.loads(call.body) | {"model": direction.model})
        headers = {"Authorization": f"Bearer {TOKEN}", "anthropic-version": "2023-06-01"}
        yield Call(call.path, headers, body, other.answer._replace(gap=0))


def small(direction: Direction, count: int, seed: int) -> list[Call]:
    shapes = direction.client, direction.provider
    return [*crossing(direction, *(small_calls(count, shape, seed=seed) for shape in shapes))]


def agent_turns(direction: Direction, count: int, size: int) -> list[Call]:
    """The last turns of a session. They straddle `size`, and each has the usual share of news."""
    turns = 120
    last_size = size + size * count // turns // 2
    shapes = direction.client, direction.provider
    sessions = (agent_session(shape, turns=turns, size=last_size) for shape in shapes)
    return [*crossing(direction, *(deque(session, count) for session in sessions))]


def said(path: str, stream: bytes) -> object:
    dialect, reader = dialect_for(path), event_reader("text/event-stream", stream)
    assert dialect and reader
    fold = dialect.fold()
    for event in reader.receive_data(stream):
        if event.value:
            fold.feed(event.value)
    reply = dialect.read_reply(fold.message())
    return reply.text, [(call.name, call.input) for call in reply.tool_calls], reply.error


def check(lane: Lane, direction: Direction, call: Call, reply: bytes) -> None:
    path = direction.provider_path if lane.name == DIRECT else call.path
    if said(path, reply) != said(direction.provider_path, b"".join(call.answer.events)):
        raise TapdError(f"{lane.name} changed a reply: {reply[-300:]!r}")


def added_ms(lanes: list[Lane], direction: Direction, calls: list[Call]) -> dict[str, float]:
    """The median time added to the end of the reply. The first three calls only warm up."""

    def last_ms(lane: Lane, client: Client, call: Call) -> float:
        lane.provider.answer_with(call.answer)
        timing = client.time(call)
        lane.calls += 1
        check(lane, direction, call, timing.reply)
        lane.settle()
        return timing.last_ms

    with ExitStack() as stack:
        clients = [stack.enter_context(closing(Client(lane.route))) for lane in lanes]
        pairs = zip(lanes, clients, strict=True)
        times = turn_about({lane.name: partial(last_ms, lane, c) for lane, c in pairs}, calls)
    direct = times.pop(DIRECT)
    return {name: median_excess(values[3:], direct[3:]) for name, values in times.items()}


def calls_a_second(lane: Lane, direction: Direction, seconds: float) -> tuple[float, float]:
    """As the callers see it, and counting the work that is left once they have their replies."""
    calls = small(direction, 200, seed=5)
    answer = Answer([b"".join(calls[0].answer.events)])
    lane.provider.answer_with(answer)
    began = time.perf_counter()

    def keep_calling(share: int) -> list[bytes]:
        with closing(Client(lane.route)) as client:
            turns = itertools.cycle(calls[share::CONNECTIONS])
            in_time = itertools.takewhile(lambda _: time.perf_counter() < began + seconds, turns)
            return [client.time(call).reply for call in in_time]

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        replies = [*itertools.chain(*pool.map(keep_calling, range(CONNECTIONS)))]
    answered = time.perf_counter()
    lane.settle()
    settled = time.perf_counter()
    lane.calls += len(replies)
    for reply in replies:
        check(lane, direction, calls[0]._replace(answer=answer), reply)
    return len(replies) / (answered - began), len(replies) / (settled - began)


def memory(lanes: list[Lane], when: str) -> Figure:
    sizes = {lane.name: lane.memory_bytes() / 1e6 for lane in lanes}
    return Figure(when, "MB", sizes, Target(Fraction(1, 5), (PEER,)), "Memory of all processes")


def measure(lanes: list[Lane], rounds: int, size: int, seconds: float) -> Iterator[Figure]:
    gateways = lanes[1:]
    for direction in DIRECTIONS:
        click.echo(f"Measuring: {direction.name}", err=True)
        times = added_ms(lanes, direction, small(direction, 3 * rounds + 3, seed=4))
        target = Target(Fraction(1, 40), (PEER,))
        yield Figure("added to a small streamed call", "ms", times, target, direction.name)
        times = added_ms(lanes, direction, agent_turns(direction, rounds + 3, size))
        name, target = f"added to a {size // 1000} KB turn", Target(Fraction(1, 15), (PEER,))
        yield Figure(name, "ms", times, target, direction.name)
    yield memory(gateways, "after the agent's turns")
    for direction in DIRECTIONS:
        rates = {lane.name: calls_a_second(lane, direction, seconds) for lane in gateways}
        seen, settled = ({name: pair[n] for name, pair in rates.items()} for n in (0, 1))
        target = Target(30, (PEER,), at_least=True)
        yield Figure(
            f"calls on {CONNECTIONS} connections", "a second", seen, target, direction.name
        )
        yield Figure("the same, until all is stored", "a second", settled, None, direction.name)
    yield memory(gateways, "after the load")


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--rounds", default=20, type=click.IntRange(2, 100), help="Large turns to time.")
@click.option("--size", default=700_000, type=click.IntRange(10_000), help="Of each, in bytes.")
@click.option("--seconds", default=3.0, type=click.FloatRange(0.1), help="Of load on each.")
@click.option("--alone", is_flag=True, help="Leave LiteLLM out.")
@click.option(
    "--litellm", type=click.Path(path_type=Path), help="Its venv's bin folder; else it is fetched."
)
@click.option(
    "--json",
    "json_path",
    default=OUT / "gateway.json",
    type=click.Path(path_type=Path),
    show_default=False,
)
def main(
    rounds: int, size: int, seconds: float, alone: bool, litellm: Path | None, json_path: Path
) -> None:
    starters, peer_version = {"tapd": start_tapd}, "no peer"
    if not alone:
        folder = (litellm or install("litellm", "litellm[proxy]")).absolute()
        starters[PEER] = partial(start_litellm, folder=folder)
        peer_version = versions(folder, "litellm")
    with scratch_provider(tls=False) as (scratch, provider):
        settings = {name: Setting(scratch / name, free_port(), provider) for name in starters}
        lanes = [Lane(DIRECT, provider, Route(provider.port))]
        with ExitStack() as stack:
            for name, setting in settings.items():
                server = stack.enter_context(starters[name](setting))
                lanes.append(Lane(name, provider, Route(setting.port), [server]))
            added_ms(lanes, DIRECTIONS[0], small(DIRECTIONS[0], 4, seed=3))
            lanes[1].servers[0].find_children()  # the recorder runs by now
            figures = [*measure(lanes, rounds, size, seconds)]
        if (recorded := Tapd().count_recorded(settings["tapd"])) != lanes[1].calls:
            raise TapdError(f"tapd recorded {recorded} of {lanes[1].calls} calls")
    click.echo(f"{describe_machine()}; {peer_version}.\n")
    sys.exit(publish(figures, json_path))


if __name__ == "__main__":
    try:
        main()
    except TapdError as error:
        click.echo(f"bench/gateway.py: {error}", err=True)
        sys.exit(2)
