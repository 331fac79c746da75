import pytest

from tapd.llm.dialects import dialect_for, is_aside

VERTEX = "/v1/projects/p/locations/l/publishers"


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/v1/messages?beta=true", "anthropic"),
        ("/model/us.anthropic.claude-v1%3A0/invoke-with-response-stream", "anthropic"),
        (f"{VERTEX}/anthropic/models/claude@1:streamRawPredict", "anthropic"),
        ("/openai/deployments/d/chat/completions?api-version=1", "openai_chat"),
        ("/v1/completions", "openai_completions"),
        ("/backend-api/codex/responses", "openai_responses"),
        ("/v1/responses/compact", "openai_responses"),
        ("/v1internal:streamGenerateContent?alt=sse", "gemini"),
        (f"{VERTEX}/google/models/g%3AgenerateContent", "gemini"),
        ("/model/arn%3Aaws%2Fprofile/converse-stream", "bedrock_converse"),
    ],
)
def test_generation_is_known_by_its_path(path, name):
    assert dialect_for(path).name == name
    assert not is_aside("POST", path)


@pytest.mark.parametrize(
    "path",
    [
        "/v1/messages/count_tokens?beta=true",
        "/v1/responses/input_tokens",
        f"{VERTEX}/anthropic/models/count-tokens:rawPredict",
        "/v1internal:loadCodeAssist",
        "/v1/oauth/token",
        "/api/event_logging/batch",
    ],
)
def test_counting_and_housekeeping_are_no_turns(path):
    assert dialect_for(path) is None
    assert is_aside("POST", path)


def test_unknown_call_is_not_set_aside():
    assert dialect_for("/v9/think") is None
    assert not is_aside("POST", "/v9/think")
