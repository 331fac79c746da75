"""How fast 200 rules reload, and what they add to a call. Exits with 1 if a target is missed."""

import gc
import sys
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import orjson
from peers import OUT

from tapd.bench.report import Figure, Target, publish
from tapd.bench.timing import p99, turn_about
from tapd.bench.workloads import agent_session, small_calls
from tapd.bench.workloads.text import Library
from tapd.gateway.policy.engine import Engine
from tapd.gateway.policy.folder import Folder
from tapd.gateway.policy.watching import reload
from tapd.llm.dialect import Memo

RULES = 200
SHAPES = {"claude": "anthropic", "chat": "openai_chat", "codex-sse": "openai_responses"}
CONDITIONS = (
    "has_jsx: true\n    - imports_react: true",
    "language: python\n    - imports: [module{n}, 'package{n}.*']",
    "model: 'gpt-{n}*'\n    - context_length: {{gt: {n}000}}",
    "prompt: {{contains: ticket-{n}}}\n    - has_code: false",
    "is_test_file: true\n    - function_count: '>= {n}'",
    "before_cursor: {{matches: 'api{n}\\.\\w*$'}}\n    - has_cursor: true",
    "file_name: '*/part{n}/*'\n    - is_work: true",
    "has_use_effect: true\n    - has_classes: true",
)
ALWAYS = """\
- {name: work, when: [], then: {derive: is_work}}
- {name: brief, when: {is_work: true}, then: {inject_prompt: Be brief., set: {top_p: 0.9}}}
"""


def rules_text(edition: int, changed: int) -> str:
    return ALWAYS + "".join(
        f"- name: rule-{n}\n  when:\n    - {condition.format(n=n)}\n  then:\n"
        f"    - inject_prompt: Follow guideline {n}, edition {edition * (n < changed)}.\n"
        f"    - weight: 0.{n}\n"
        for n, condition in zip(range(RULES - 2), cycle(CONDITIONS))
    )


def reload_ms(folder: Folder, engine: Engine, changed: int) -> float:
    times = []
    for edition in range(40):
        (folder.path / "rules.yaml").write_text(rules_text(edition, changed))
        began = perf_counter()
        said = reload(folder, engine)
        times.append((perf_counter() - began) * 1000)
        assert said == f"Policies reloaded: {RULES} rules", said
    return median(times)


def added_ms(engine: Engine, protocol: str, bodies: Iterable[bytes]) -> list[float]:
    """Deciding, and writing the changed request out again, over just reading the request."""

    def plain(body: bytes) -> float:
        began = perf_counter()
        orjson.loads(body)
        return (perf_counter() - began) * 1000

    def policed(body: bytes) -> float:
        began = perf_counter()
        sent = orjson.dumps(engine.decide(protocol, orjson.loads(body), "default", Memo()).request)
        took = (perf_counter() - began) * 1000
        assert b"Be brief." in sent
        return took

    times = turn_about({"plain": plain, "policed": policed}, bodies)
    return [ours - base for ours, base in zip(times["policed"], times["plain"], strict=True)]


def calls_with_code(count: int, size: int) -> Iterator[bytes]:
    library = Library(Random(0))
    for _ in range(count):
        name, _, code = library.code(size)
        prompt = f"Explain this part of {name}:\n```python\n{code}```"
        yield orjson.dumps({"model": "m", "messages": [{"role": "user", "content": prompt}]})


def figures(engine: Engine) -> Iterator[Figure]:
    def figure(name: str, value: float, target: Target | None = None) -> Figure:
        return Figure(f"added to {name}", "ms", {"tapd": value}, target)

    small = added_ms(engine, "openai_chat", (call.body for call in small_calls(300, "chat")))
    yield figure("a small call", median(small), Target(1))
    for size, target in ((2, Target(1)), (20, None)):
        times = added_ms(engine, "openai_chat", calls_with_code(100, size * 1000))
        yield figure(f"a call with {size} KB of new code", median(times), target)
    for shape, protocol in SHAPES.items():
        bodies = [call.body for call in agent_session(shape)]
        timed = zip(added_ms(engine, protocol, bodies), bodies, strict=True)
        near = [time for time, body in timed if 600_000 < len(body) < 800_000]
        yield figure(f"a 700 KB agent turn, {shape}", median(near), Target(1))
        yield figure(f"a 700 KB agent turn, {shape}, p99", p99(near))


def main() -> int:
    gc.freeze()  # as the gateway does
    gc.set_threshold(20_000)
    with TemporaryDirectory() as scratch:
        folder = Folder(Path(scratch))
        engine = Engine(folder.load())
        reloads = [
            Figure(f"reloading {RULES} rules, {what}", "ms", {"tapd": took}, Target(6))
            for what, changed in (("one edited", 1), ("all edited", RULES))
            if (took := reload_ms(folder, engine, changed))
        ]
    return publish([*reloads, *figures(engine)], OUT / "policies.json")


if __name__ == "__main__":
    sys.exit(main())
