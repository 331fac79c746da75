"""A session's fullest prompt, in the layout that prompt archives read: no ids and no times."""

from collections.abc import Iterable, Iterator
from itertools import chain

import orjson

from tapd.errors import TapdError
from tapd.formats.exports.job import Export
from tapd.llm.dialects.openai_parts import read_parts
from tapd.llm.jsontext import dumps
from tapd.llm.model import Block, Conversation, Text, Tool, ToolResult
from tapd.store.session import Turn

_SCORES = {"System Prompt": 100, "Developer Prompt": 60, "User Message": 20}
_TOOL_SCORE = 10


def write(export: Export) -> Iterator[bytes]:
    scored = export.each(lambda turn: (_score(turn), turn))
    score, best = max(scored, key=lambda pair: pair[0], default=(0, None))
    if not (score and best and best.conversation):
        raise TapdError("no request in the session has a prompt")
    paragraphs: list[str] = []
    for title, texts in _sections(best, best.conversation).items():
        if text := "\n\n".join(texts):
            paragraphs += f"# {title}", _demoted(text, "#")
    tools = sorted(best.conversation.tools, key=lambda tool: tool.name)
    paragraphs += "# Tools", *(map(_tool, tools) if tools else ["_No tools captured._"])
    yield "\n\n".join(paragraphs).encode() + b"\n"


def _score(turn: Turn) -> int:
    if (conversation := turn.conversation) is None:
        return 0
    filled = (title for title, texts in _sections(turn, conversation).items() if any(texts))
    return _TOOL_SCORE * len(conversation.tools) + sum(_SCORES[title] for title in filled)


def _sections(turn: Turn, conversation: Conversation) -> dict[str, Iterator[str]]:
    def said_by(role: str) -> Iterator[Block]:
        return (b for each in conversation.messages if each.role == role for b in each.blocks)

    developers = _leading_developer_blocks(turn)
    system = (block for block in conversation.system if block not in developers)
    # Anthropic's system messages are notices within the dialogue, such as today's date.
    later = () if turn.row.protocol == "anthropic" else said_by("system")
    parts = chain(system, later), chain(developers, said_by("developer")), said_by("user")
    return dict(zip(_SCORES, map(_texts, parts), strict=True))


def _leading_developer_blocks(turn: Turn) -> list[Block]:
    """The conversation model counts these into the system prompt."""
    blocks: list[Block] = []
    if turn.row.protocol in ("openai_chat", "openai_responses") and (request := turn.context_json):
        items = request.get("messages") or request.get("input")
        for item in items if isinstance(items, list) else ():
            if item.get("role") not in ("system", "developer"):
                break
            if item["role"] == "developer":
                blocks += read_parts(item.get("content"))
    return blocks


def _texts(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, ToolResult):
            yield from _texts(block.blocks)
        elif isinstance(block, Text) and (text := block.text.strip()):
            yield text


def _tool(tool: Tool) -> str:
    schema = dumps(tool.schema or tool.definition, orjson.OPT_INDENT_2).decode()
    heading = f"## {tool.name or 'unnamed_tool'}"
    parts = heading, _demoted(tool.description, "##"), f"```json\n{schema}\n```"
    return "\n\n".join(filter(None, parts))


def _demoted(text: str, marks: str) -> str:
    return "\n".join(marks * line.startswith("#") + line for line in text.splitlines())
