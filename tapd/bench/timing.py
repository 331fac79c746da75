"""Timing that is fair on a busy machine: contenders take turns, so they share its noise."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def turn_about(
    tasks: Mapping[str, Callable[[Item], Result]], items: Iterable[Item]
) -> dict[str, list[Result]]:
    """Give each item to every task, in an order that changes, so that none always follows one."""
    results: dict[str, list[Result]] = {name: [] for name in tasks}
    random = Random(0)
    for item in items:
        for name in random.sample(list(tasks), len(tasks)):
            results[name].append(tasks[name](item))
    return results


def median_ms(tasks: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """How long each task takes, turn about, after one round that warms it up."""

    def timed(task: Callable[[], object]) -> Callable[[int], float]:
        def run(_: int) -> float:
            start = time.perf_counter()
            task()
            return (time.perf_counter() - start) * 1000

        return run

    times = turn_about({name: timed(task) for name, task in tasks.items()}, range(rounds + 1))
    return {name: statistics.median(values[1:]) for name, values in times.items()}


def median_excess(values: Sequence[float], baseline: Sequence[float]) -> float:
    """The median of what each value adds to the baseline for the same item."""
    return statistics.median(value - base for value, base in zip(values, baseline, strict=True))


def p99(values: Sequence[float]) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[-1]
