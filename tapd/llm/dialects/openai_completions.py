"""OpenAI's legacy Completions: a prompt goes in, and the reply has the shape of Chat's."""

from tapd.llm.dialect import Fold, Memo
from tapd.llm.dialects.openai_chat import OpenAIChat
from tapd.llm.dialects.openai_chat_fold import ChatFold
from tapd.llm.dialects.reading import array, model_of, without
from tapd.llm.jsontext import JsonObject
from tapd.llm.model import Block, Conversation, Message, Opaque, Text


class OpenAICompletions(OpenAIChat):
    name = "openai_completions"

    def read_request(self, path: str, request: JsonObject, memo: Memo) -> Conversation:
        if "messages" in request:  # a Chat API on a path of its own
            return super().read_request(path, request, memo)
        prompts = array(request.get("prompt"))
        blocks: list[Block] = [Text(prompt) for prompt in prompts if type(prompt) is str]
        if len(blocks) < len(prompts):
            blocks = [Opaque("tokens", prompts)]
        if suffix := request.get("suffix"):
            blocks.append(Opaque("suffix", suffix))
        return Conversation(
            model_of(path, request),
            messages=(Message("user", tuple(blocks)),),
            parameters=without(request, "model", "prompt", "suffix"),
        )

    def fold(self) -> Fold:
        return ChatFold("text_completion")


DIALECT = OpenAICompletions()
