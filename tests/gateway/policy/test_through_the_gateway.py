"""The real command, called by the official SDKs in each of the three APIs."""

import json
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import anthropic
import openai
import pytest

from tapd.store.history import Store
from tests.cli.test_gateway import running
from tests.support.gateway import CLAUDE, KEY, TOKEN
from tests.support.policies import ASK, HINT, HOOKS, assistant, tool_round, user
from tests.support.provider import completion, message, whole
from tests.support.waiting import wait_for

RULES = f"""{HOOKS}
- {{name: secret, when: {{prompt: {{contains: Falcon}}}}, then: {{refuse: Not for models.}}}}
- name: extract
  when: {{prompt: {{starts_with: Extract}}}}
  then:
    - route: claude-haiku-4-5
    - set: {{max_tokens: 77}}
    - response_format:
        type: json_schema
        json_schema:
          schema: {{type: object, properties: {{n: {{type: integer}}}}, required: [n]}}
"""


@contextmanager
def asking(api, url):
    if api == "anthropic":
        with anthropic.Anthropic(base_url=url, api_key=TOKEN, max_retries=0) as client:
            create = client.messages.create
            yield lambda *items: create(model=CLAUDE, max_tokens=99, messages=items).content[0].text
        return
    with openai.OpenAI(base_url=f"{url}/v1", api_key=TOKEN, max_retries=0) as client:
        if api == "openai_responses":
            yield lambda *items: client.responses.create(model=CLAUDE, input=items).output_text
        else:
            create = client.chat.completions.create
            yield lambda *items: create(model=CLAUDE, messages=items).choices[0].message.content


def wait_for_rules(url, count):
    def loaded():
        with urllib.request.urlopen(f"{url}/health") as health:
            return json.load(health)["policies_loaded"]

    wait_for(lambda: loaded() == count)


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TAPD_GATEWAY_TOKEN", TOKEN)
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, KEY)
    (tmp_path / "policies").mkdir()
    (file := tmp_path / "policies" / "rules.yaml").write_text(RULES)
    return file


@pytest.mark.parametrize("upstream", ["anthropic", "openai"])
def test_every_action_and_the_prefix_through_a_reload(api, upstream, provider, file, home):
    if (api, upstream) == ("openai_responses", "openai"):
        (file.parents[1] / "gateway.yaml").write_text(
            f"upstreams: {{local: {{api: openai, url: '{provider.url}', responses: false}}}}"
        )
        options = "--config", "gateway.yaml"
    else:
        options = "--upstream", provider.url, "--upstream-api", upstream
    reply = message if upstream == "anthropic" else completion
    errors = anthropic.APIStatusError, openai.APIStatusError
    with running(*options) as (url, _), asking(api, url) as ask:
        provider.will_say(reply("One"), reply('{"n": 1}'), reply("{}"), reply("Two"))
        assert ask(user(ASK)) == "One"
        first = provider.last["messages"]
        assert HINT in str(first)

        with pytest.raises(errors, match="Not for models") as refused:
            ask(user("About Falcon"))
        assert (refused.value.status_code, len(provider.received)) == (403, 1)

        assert ask(user("Extract n")) == '{"n": 1}'
        body = provider.last
        assert body["model"] == "claude-haiku-4-5"
        assert body.get("max_tokens", body.get("max_completion_tokens")) == 77
        assert '"required":["n"]' in provider.received[-1].raw.decode()
        with pytest.raises(errors, match="does not fit the format"):
            ask(user("Extract n"))

        file.unlink()
        wait_for_rules(url, 0)
        assert ask(user(ASK), *tool_round(api, 1)) == "Two"
        assert provider.last["messages"][:1] == first
    with closing(Store(home)) as store:
        store.refresh()
        trace = store.turn("last:1").trace
    assert "hooks-not-classes" in str(trace["rules"])
    assert trace["features"]["has_jsx"] is True


def test_a_call_in_flight_keeps_its_version_and_the_prefix_outlives_the_gateway(provider, file):
    with running("--upstream", provider.url) as (url, _), asking("openai_chat", url) as ask:
        provider.will_say(message("One"), held := whole(message("not JSON")))
        held.pieces.insert(0, release := threading.Event())
        ask(user(ASK))
        first = provider.last["messages"]
        with ThreadPoolExecutor() as pool:
            pending = pool.submit(ask, user("Extract n"))
            wait_for(lambda: len(provider.received) >= 2 or pending.done())
            file.write_text("")
            wait_for_rules(url, 0)
            release.set()
            assert "does not fit the format" in str(pending.exception())
    with running("--upstream", provider.url) as (url, _), asking("openai_chat", url) as ask:
        provider.will_say(message("Two"))
        ask(user(ASK), assistant("One"), user("More"))
    assert provider.last["messages"][:1] == first


def test_a_stream_that_goes_on_by_previous_response_id_keeps_the_text(provider, file):
    provider.will_say(message("One"), message("Two"))
    with (
        running("--upstream", provider.url) as (url, _),
        openai.OpenAI(base_url=f"{url}/v1", api_key=TOKEN) as client,
    ):
        earlier = client.responses.create(model=CLAUDE, input=ASK).id
        with client.responses.stream(
            model=CLAUDE, input="More", previous_response_id=earlier
        ) as it:
            assert it.get_final_response().output_text == "Two"
    first, second = (each.body["messages"] for each in provider.received)
    assert (second[:1], str(second).count(HINT)) == (first, 1)
