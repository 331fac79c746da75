"""A scripted agent that speaks every API, for sessions with planted causes."""

import orjson
import pytest

from tapd.llm.model import Reply, Text, ToolCall, Usage
from tapd.llm.writing import write_message
from tests.support.recording import Planter

# The origin, the path and two models.
APIS = {
    "anthropic": ("api.anthropic.com", "/v1/messages", "claude-sonnet-4-5", "claude-haiku-4-5"),
    "openai_chat": ("api.openai.com", "/v1/chat/completions", "gpt-4.1", "gpt-4o"),
    "openai_responses": ("api.openai.com", "/v1/responses", "gpt-4.1", "gpt-4o"),
    "gemini": (
        "generativelanguage.googleapis.com",
        "/v1beta/models/{}:generateContent",
        "gemini-2.5-pro",
        "gemini-2.5-flash",
    ),
    "bedrock_converse": (
        "bedrock-runtime.us-east-1.amazonaws.com",
        "/model/{}/converse",
        "anthropic.claude-sonnet-4-5-20250929-v1:0",
        "anthropic.claude-haiku-4-5-20251001-v1:0",
    ),
}
every_api = pytest.mark.parametrize("api", APIS)
TOOL_CHOICES = {
    "anthropic": {"tool_choice": {"type": "any"}},
    "openai_chat": {"tool_choice": "required"},
    "openai_responses": {"tool_choice": "required"},
    "gemini": {"toolConfig": {"functionCallingConfig": {"mode": "ANY"}}},
    "bedrock_converse": {"toolConfig": {"toolChoice": {"any": {}}}},
}
_SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}


class Agent(Planter):
    """Change its attributes between steps. Its history holds ("user" | "assistant", text),
    ("call", id, name, input) and ("result", id, name, text)."""

    def __init__(self, api="anthropic", **planting):
        super().__init__(**planting)
        self.api = api
        self.host, self.path, self.model, self.other_model = APIS[api]
        self.system = "You are a careful engineer."
        self.tools = {"Read": "Reads a file.", "Bash": "Runs a command."}
        self.parameters = {}
        self.history = [("user", "Fix the parser, please.")]
        self.prompt = 0  # tokens in the latest request

    def step(self, tool="Read", given=None, result=None, *, prompt=None, read=None, **how):
        """One tool call and its result. By default the last prompt is read from the cache."""
        number = self.scribe.writer.turns + 1
        call = ToolCall(f"call_{number}", tool, given or {"path": f"src/file{number}.py"})
        self._ask(call, prompt, read, how)
        self.history.append(("call", call.id, tool, call.input))
        self.history.append(("result", call.id, tool, result or f"text of file {number}"))
        return number

    def answer(self, text="Done.", *, prompt=None, read=None, **how):
        self._ask(Text(text), prompt, read, how)
        self.history.append(("assistant", text))

    def fail(self, status=529):
        self._send({"error": {"type": "overloaded_error", "message": "Busy"}}, {"status": status})

    def _ask(self, block, prompt, read, how):
        read = self.prompt if read is None else read
        self.prompt = prompt or self.prompt + 2048
        if self.api in ("anthropic", "bedrock_converse"):
            usage = Usage(0, read, self.prompt - read, 20)
        else:
            usage = Usage(self.prompt - read, read, 0, 20)
        stop = "tool_use" if isinstance(block, ToolCall) else "end_turn"
        reply = Reply(f"{self.id}_{self.now}", self.model, (block,), stop, usage)
        self._send(write_message(self.api, self.request(), reply), how)

    def _send(self, message, how):
        where = {"path": self.path.format(self.model), "origin": f"https://{self.host}"}
        self.call(self.request(), message, **where | how)

    def request(self):
        request = getattr(self, f"_{self.api}")()
        for name, value in self.parameters.items():
            request[name] = request[name] | value if name in request else value
        return request

    def _declared(self, schema_key, schema=_SCHEMA):
        return [{"name": n, "description": d, schema_key: schema} for n, d in self.tools.items()]

    def _items(self, text, call, result, model="assistant"):
        roles = {"user": "user", "assistant": model, "call": model, "result": "user"}
        makers = {"user": text, "assistant": text, "call": call, "result": result}
        return [(roles[kind], makers[kind](*rest)) for kind, *rest in self.history]

    def _anthropic(self):
        items = self._items(
            lambda text: {"type": "text", "text": text},
            lambda id, name, given: {"type": "tool_use", "id": id, "name": name, "input": given},
            lambda id, _, text: {"type": "tool_result", "tool_use_id": id, "content": text},
        )
        items[-1][1]["cache_control"] = {"type": "ephemeral"}
        billing = f"x-anthropic-billing-header: cc_version=2; cch={int(self.now)};"
        return {
            "model": self.model,
            "max_tokens": 1024,
            "system": [{"type": "text", "text": text} for text in (billing, self.system)],
            "tools": self._declared("input_schema"),
            "messages": [{"role": role, "content": [block]} for role, block in items],
        }

    def _openai_chat(self):
        def call(id, name, given):
            function = {"name": name, "arguments": orjson.dumps(given).decode()}
            return {"tool_calls": [{"id": id, "type": "function", "function": function}]}

        items = self._items(
            lambda text: {"content": text},
            call,
            lambda id, _, text: {"role": "tool", "tool_call_id": id, "content": text},
        )
        items.insert(0, ("system", {"content": self.system}))
        return {
            "model": self.model,
            "tools": [{"type": "function", "function": f} for f in self._declared("parameters")],
            "messages": [{"role": role} | item for role, item in items],
        }

    def _openai_responses(self):
        def call(id, name, given):
            arguments = orjson.dumps(given).decode()
            return {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}

        items = self._items(
            lambda text: {"content": text},
            call,
            lambda id, _, text: {"type": "function_call_output", "call_id": id, "output": text},
        )
        return {
            "model": self.model,
            "instructions": self.system,
            "tools": [{"type": "function"} | each for each in self._declared("parameters")],
            "input": [item if "type" in item else {"role": role} | item for role, item in items],
        }

    def _gemini(self):
        items = self._items(
            lambda text: {"text": text},
            lambda _, name, given: {"functionCall": {"name": name, "args": given}},
            lambda _, name, text: {
                "functionResponse": {"name": name, "response": {"output": text}}
            },
            "model",
        )
        return {
            "systemInstruction": {"parts": [{"text": self.system}]},
            "tools": [{"functionDeclarations": self._declared("parameters")}],
            "contents": [{"role": role, "parts": [part]} for role, part in items],
        }

    def _bedrock_converse(self):
        items = self._items(
            lambda text: {"text": text},
            lambda id, name, given: {"toolUse": {"toolUseId": id, "name": name, "input": given}},
            lambda id, _, text: {"toolResult": {"toolUseId": id, "content": [{"text": text}]}},
        )
        messages = [{"role": role, "content": [block]} for role, block in items]
        messages[-1]["content"].append({"cachePoint": {"type": "default"}})
        tools = [{"toolSpec": each} for each in self._declared("inputSchema", {"json": _SCHEMA})]
        return {
            "system": [{"text": self.system}],
            "toolConfig": {"tools": tools},
            "messages": messages,
        }
