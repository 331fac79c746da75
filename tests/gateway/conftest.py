from contextlib import ExitStack, closing

import pytest

from tests.support.gateway import Gateway
from tests.support.provider import Provider


@pytest.fixture
def provider():
    with closing(Provider()) as provider:
        yield provider


@pytest.fixture
def start(provider, home):
    """`start(api, yaml, policies)` gives a gateway in front of `provider`."""
    with ExitStack() as stack:
        yield lambda *how, **named: stack.enter_context(
            closing(Gateway.before(provider, home, *how, **named))
        )


@pytest.fixture
def gateway(start):
    """In front of Anthropic's API."""
    return start()


@pytest.fixture
def on_chat(start):
    """In front of an OpenAI-compatible server."""
    return start("openai")


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param
