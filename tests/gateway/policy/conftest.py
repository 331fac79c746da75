import pytest


@pytest.fixture(params=["openai_chat", "openai_responses", "anthropic"])
def api(request):
    return request.param
