"""Sessions of real text, shaped as each agent sends them. The same seed gives the same bytes.

They do not use `tapd.llm.writing`: the gateway is measured with them, and a change to it must not
change the load.
"""

from collections.abc import Callable, Iterator

from tapd.bench.workloads.call import Answer, Call
from tapd.bench.workloads.chat import chat
from tapd.bench.workloads.claude import bedrock, claude
from tapd.bench.workloads.codex import codex, codex_sse
from tapd.bench.workloads.converse import converse
from tapd.bench.workloads.gemini import gemini
from tapd.bench.workloads.script import Script, write_script

__all__ = ["SHAPES", "Answer", "Call", "agent_session", "small_calls"]

SHAPES: dict[str, Callable[[Script], Iterator[Call]]] = {
    "claude": claude,
    "codex": codex,
    "codex-sse": codex_sse,
    "gemini": gemini,
    "chat": chat,
    "bedrock": bedrock,
    "converse": converse,
}


def agent_session(
    shape: str = "claude", *, turns: int = 150, size: int = 900_000, images: int = 0, seed: int = 0
) -> Iterator[Call]:
    """A tool loop whose history grows to about `size` bytes, plus `images` screenshots.

    Calls are made as they are asked for: ten times the usual session adds up to 7 GB.
    """
    return SHAPES[shape](write_script(turns, size, images, seed))


def small_calls(count: int, shape: str = "claude", *, seed: int = 0) -> Iterator[Call]:
    """Unrelated questions of about 1 KB, with no tools."""
    for number in range(count):
        yield from agent_session(shape, turns=1, size=1200, seed=hash((seed, number)))
