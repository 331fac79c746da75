from tapd.llm.model import Media, Text, Thinking, ToolCall, ToolResult, Usage
from tests.support.replies import Folded, digests, read_request


def chunk(*parts, **fields):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **fields}]}


def test_request_reads_alike_in_snake_case_and_in_the_wrapper():
    result = {"function_response": {"name": "ls", "response": {"error": "denied"}}}
    request = {
        "system_instruction": {"parts": {"text": "Be brief."}},
        "contents": [
            {"parts": [{"inline_data": {"mime_type": "image/png", "data": "AA"}}, result]}
        ],
        "tools": [{"function_declarations": [{"name": "ls"}], "googleSearch": {}}],
    }
    read = read_request("gemini", request, "/v1beta/models/g:generateContent")
    assert read == read_request(
        "gemini", {"model": "g", "request": request}, "/v1internal:generateContent"
    )
    assert (read.model, [tool.name for tool in read.tools]) == ("g", ["ls", "googleSearch"])
    assert list(read.blocks()) == [
        Text("Be brief."),
        Media("image/png", "AA"),
        ToolResult("", (Text("denied"),), True, "ls"),
    ]


def test_wrapped_stream_folds_into_a_wrapped_reply():
    counts = {"promptTokenCount": 10, "cachedContentTokenCount": 4, "thoughtsTokenCount": 3}
    chunks = [
        chunk({"text": "hm", "thought": True}),
        chunk({"text": "a"}),
        chunk({"text": "b"}, {"functionCall": {"name": "ls"}}, finishReason="STOP")
        | {"usageMetadata": counts},
    ]
    folded = Folded("gemini", [{"response": each, "traceId": "t"} for each in chunks])
    assert folded.message.keys() == {"response", "traceId"}
    assert folded.reply.blocks == (Thinking("hm"), Text("ab"), ToolCall("", "ls", {}))
    assert (folded.reply.stop, folded.reply.usage) == ("tool_use", Usage(6, 4, 0, 3, 3))
    assert (folded.finished, folded.streamed("text")) == (True, ["ab"])


def test_text_keeps_its_digest_when_sent_back_in_pieces():
    parts = [{"text": "a"}, {"text": "b"}, {"text": "", "thoughtSignature": "s"}]
    folded = Folded("gemini", [chunk(part) for part in parts])
    assert folded.message == chunk({"text": "ab", "thoughtSignature": "s"})
    resent = read_request("gemini", {"contents": [{"role": "model", "parts": parts}]})
    assert digests(resent.blocks()) == digests(folded.reply.blocks)


def test_arguments_may_be_streamed_by_path():
    def piece(path, **value):
        return chunk(
            {"functionCall": {"partialArgs": [{"jsonPath": path, **value}], "willContinue": True}}
        )

    folded = Folded(
        "gemini",
        [
            chunk({"functionCall": {"name": "go", "willContinue": True}}),
            piece("$.to[0].city", stringValue="Os"),
            piece("$.to[0].city", stringValue="lo"),
            piece("$.days", numberValue=2),
            chunk({"functionCall": {}}),
        ],
    )
    assert folded.reply.blocks == (ToolCall("", "go", {"to": [{"city": "Oslo"}], "days": 2}),)
    assert folded.streamed("other") == ["Oslo"]


def test_blocked_prompt_is_a_refusal():
    folded = Folded("gemini", [{"promptFeedback": {"blockReason": "OTHER"}}])
    assert (folded.finished, folded.reply.stop) == (True, "refusal")


def test_error_ends_the_stream():
    error = {"error": {"code": 503, "status": "UNAVAILABLE", "message": "busy"}}
    folded = Folded("gemini", [{"response": chunk({"text": "a"})}, error])
    assert (folded.finished, folded.reply.text, folded.reply.error) == (
        True,
        "a",
        "UNAVAILABLE: busy",
    )
