"""What a proxy adds to a call, and what its work on one connection does to another's stream."""

import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from tapd.bench.client import Client
from tapd.bench.lanes import DIRECT, Lane
from tapd.bench.provider import STAMP
from tapd.bench.timing import Item, Result, median_excess, p99, turn_about
from tapd.bench.workloads import Answer, Call, agent_session, small_calls
from tapd.bench.workloads.call import as_sse

_TICK = 0.002  # seconds between the events of the watched stream
_TICKS_A_ROUND = 400
_TURNS_A_ROUND = 20


def warm_up(lanes: Sequence[Lane], shape: str) -> None:
    """Connect afresh, and let each contender import and compile what this API needs."""
    for lane in lanes:
        lane.hang_up()
        for call in small_calls(3, shape, seed=1):
            lane.time(call)
            for server in lane.servers:
                server.find_children()
            lane.settle()


def added_ms(lanes: Sequence[Lane], calls: Iterable[Call]) -> dict[str, float]:
    """The median time that each contender adds before the first event of a reply."""

    def first_ms(lane: Lane, call: Call) -> float:
        timing = lane.time(call)
        lane.settle()
        return timing.first_ms

    times = turn_about(_each(lanes, first_ms), calls)
    direct = times.pop(DIRECT)
    return {name: median_excess(values, direct) for name, values in times.items()}


def stream_delay_ms(lanes: Sequence[Lane], rounds: int, size: int) -> dict[str, float]:
    """The p99 age of a stream's events on arrival, while the end of a session goes by."""
    count = rounds * _TURNS_A_ROUND + 1
    first, *turns = deque(agent_session(turns=max(150, count), size=size, seed=2), count)
    for lane in lanes:
        lane.hang_up()
        lane.time(first)  # from here on, each turn has the usual share of new text
        lane.settle()
    batches = [turns[at : at + _TURNS_A_ROUND] for at in range(0, len(turns), _TURNS_A_ROUND)]
    delays = turn_about(_each(lanes, _delays_beside), batches)
    return {name: p99([d for batch in found for d in batch]) for name, found in delays.items()}


def _each(
    lanes: Sequence[Lane], measure: Callable[[Lane, Item], Result]
) -> dict[str, Callable[[Item], Result]]:
    return {lane.name: partial(measure, lane) for lane in lanes}


def _delays_beside(lane: Lane, turns: list[Call]) -> list[float]:
    watched = _ticking_call()
    lane.provider.answer_with(watched.answer)
    with closing(Client(lane.route)) as client, ThreadPoolExecutor(1) as pool:
        arrivals = pool.submit(_arrivals, client.stream(watched))
        start = time.monotonic()
        for number, turn in enumerate(turns):
            due = start + _TICK * _TICKS_A_ROUND * number / len(turns)
            time.sleep(max(0, due - time.monotonic()))
            lane.time(turn)
        delays = list(_delays(arrivals.result()))
    lane.calls += 1
    lane.settle()
    return delays


def _ticking_call() -> Call:
    [call] = small_calls(1, seed=3)
    delta = {"type": "text_delta", "text": f"<{STAMP.decode()}>"}
    ticks = as_sse([{"type": "content_block_delta", "index": 0, "delta": delta}]) * _TICKS_A_ROUND
    events = call.answer.events
    return call._replace(answer=Answer([*events[:2], *ticks, *events[-3:]], gap=_TICK))


def _arrivals(pieces: Iterator[bytes]) -> list[tuple[int, bytes]]:
    return [(time.monotonic_ns(), piece) for piece in pieces]


def _delays(arrivals: list[tuple[int, bytes]]) -> Iterator[float]:
    unread = b""
    for arrived, piece in arrivals:
        whole, _, unread = (unread + piece).rpartition(b"\n\n")
        yield from ((arrived - int(sent)) / 1e6 for sent in re.findall(rb"<(\d{20})>", whole))
