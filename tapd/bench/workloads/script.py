"""A coding session in no API's terms: the model reads file after file, and the user steers."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import orjson

from tapd.bench.workloads.text import Library
from tapd.llm.jsontext import JsonObject
from tapd.llm.model import Tool, ToolCall, Usage

_TOOL_NAMES = """Read Agent AskUserQuestion Bash Edit EnterPlanMode ExitPlanMode Glob Grep
NotebookEdit Skill TaskOutput TaskStop TodoWrite WebFetch WebSearch Write""".split()  # noqa: SIM905
_TURNS_A_PROMPT = 15
_BYTES_A_TOKEN = 5
_FRAMING = 300  # about what an API's JSON adds to each step


class Step(NamedTuple):
    """What the model says in one turn, and what it is told next."""

    id: str
    thinking: str  # empty on most turns
    signature: str
    text: str
    call: ToolCall | None  # None where the model hands back to the user
    usage: Usage
    answer: str  # the tool's result, or the user's next prompt
    image: str  # a PNG in base64 that comes with the answer, or empty

    @property
    def arguments(self) -> str:
        return orjson.dumps(self.call.input).decode() if self.call else ""


@dataclass(frozen=True)
class Script:
    id: str
    system: str
    tools: list[Tool]
    task: str
    steps: Iterator[Step]


def write_script(turns: int, size: int, images: int, seed: int) -> Script:
    """A session whose last request holds about `size` bytes, not counting its images."""
    random = Random(seed)
    library = Library(random)
    preamble = min(size // 3, 72_000)
    system = library.prose(max(preamble // 4, 80))
    tools = [_tool(name, library) for name in _TOOL_NAMES[: preamble // 4000]]
    task = library.prose(300)
    used = len(system) + len(task) + sum(len(orjson.dumps(tool.definition)) for tool in tools)
    steps = _steps(library, random, turns, images, used, size)
    return Script(library.identifier(), system, tools, task, steps)


def _tool(name: str, library: Library) -> Tool:
    kinds = {"file_path": "string", "offset": "integer", "limit": "integer"}
    fields = {key: {"type": kind, "description": library.prose(150)} for key, kind in kinds.items()}
    schema: JsonObject = {"type": "object", "properties": fields, "required": ["file_path"]}
    description = library.prose(2500)
    definition: JsonObject = {"name": name, "description": description, "input_schema": schema}
    return Tool(name, description, schema, definition)


def _steps(
    library: Library, random: Random, turns: int, images: int, used: int, size: int
) -> Iterator[Step]:
    cached = 0
    for number in range(1, turns + 1):
        thinking = library.prose(300) if number % 3 == 0 else ""
        signature = library.opaque(400) if thinking else ""
        text = library.prose(random.randrange(100, 500))
        said = len(thinking) + len(signature) + len(text) + _FRAMING
        results_left = turns - number  # no request carries the last answer
        if number % _TURNS_A_PROMPT == 0 or not results_left:
            call, answer = None, library.prose(200)
        else:
            share = (size - used) / results_left - said
            spread = random.uniform(0.3, 1.6) if results_left > 2 else 0.95
            path, offset, answer = library.code(int(share * spread))
            arguments = {"file_path": path, "offset": offset, "limit": answer.count("\n")}
            call = ToolCall(library.identifier(), "Read", arguments)
        tokens = used // _BYTES_A_TOKEN
        output, reasoning = said // _BYTES_A_TOKEN, len(thinking) // _BYTES_A_TOKEN
        usage = Usage(3, cached, tokens - cached, output, reasoning)
        shown = [min(images, n * images // max(turns - 1, 1)) for n in (number - 1, number)]
        image = library.screenshot() if shown[0] < shown[1] else ""
        yield Step(library.identifier(), thinking, signature, text, call, usage, answer, image)
        cached, used = tokens, used + said + len(orjson.dumps(answer))
