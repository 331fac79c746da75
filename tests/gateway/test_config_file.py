import pytest

from tapd.errors import TapdError
from tapd.gateway.config import Upstream
from tapd.gateway.config_file import read_config, with_dotenv

KEYS = {"ANTHROPIC_API_KEY": "one", "OPENAI_API_KEY": "two"}
SAMPLE = """\
upstreams:
  anthropic:
  local: &local
    api: OpenAI
    url: http://localhost:11434
  keyed:
    <<: *local
    key_env: OPENAI_API_KEY
    key_header: API-Key

models:
  "gpt-*": {upstream: local, fallbacks: fast}
  gpt-exact: claude-opus-4-7
  fast: claude-haiku-4-5
limits: {timeout: 1.5}
"""


def read(tmp_path, text, **options):
    (path := tmp_path / "gateway.yaml").write_bytes(text if type(text) is bytes else text.encode())
    return read_config(path, KEYS, **options)


def taken(config, model):
    return [(route.upstream.name, route.model) for route in config.routes_for(model)]


@pytest.mark.parametrize(
    "saved", [SAMPLE, SAMPLE.replace("\n", "\r\n").encode("utf-8-sig"), SAMPLE.encode("utf-16")]
)
def test_a_name_takes_its_own_route_else_a_globs_else_the_first_upstream(tmp_path, saved):
    config = read(tmp_path, saved)
    assert taken(config, "gpt-exact") == [("anthropic", "claude-opus-4-7")]
    assert taken(config, "gpt-5") == [("local", "gpt-5"), ("anthropic", "claude-haiku-4-5")]
    assert taken(config, "other") == [("anthropic", "other")]
    assert (config.limits.timeout, config.limits.retries) == (1.5, 2)


def test_a_vendors_key_goes_to_another_host_only_when_the_file_says_so(tmp_path):
    sent = [upstream.private_headers for upstream in read(tmp_path, SAMPLE).upstreams]
    assert sent == [{"x-api-key": "one"}, {}, {"api-key": "two"}]


def test_options_go_before_the_file(tmp_path):
    config = read(tmp_path, SAMPLE, url="http://localhost:1", api="openai", model="qwen3")
    assert (taken(config, "other"), config.upstreams[0].key) == ([("default", "qwen3")], "two")


def test_no_file_is_needed_but_a_key_is():
    assert read_config(None, KEYS).upstreams[0].origin == "https://api.anthropic.com"
    with pytest.raises(TapdError, match="set ANTHROPIC_API_KEY"):
        read_config(None, {})


@pytest.mark.parametrize(
    ("api", "url", "target"),
    [
        ("anthropic", "http://h/", "/v1/x"),
        ("anthropic", "http://h/v1/messages", "/v1/x"),
        ("anthropic", "http://h/anthropic", "/anthropic/v1/x"),
        ("openai", "http://h", "/v1/x"),
        ("openai", "http://h/api/v4/chat/completions/", "/api/v4/x"),
        ("openai", "http://h/openai?api-version=1", "/openai/x?api-version=1"),
    ],
)
def test_no_part_of_the_path_is_doubled(api, url, target):
    assert Upstream.at("name", api, url).target("/x") == target


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "limits:\n  retries: 1\n  timout: 3",
            ":3: limits.timout: unknown setting; did you mean timeout",
        ),
        ("limits:\n  retries: 1.5", ":2: limits.retries: expected a whole number"),
        ("limits:\n  timeout: 0", ":2: limits.timeout: must be more than 0"),
        ("limits:\n  timeout: .nan", ":2: limits.timeout: expected a number"),
        ("limits: 3", ":1: limits should hold"),
        ("- a", ":1: the file should hold"),
        ("models:\n  a: b\n  a: c", ":3: models.a: is given twice"),
        ("models:\n  a: {upstream: far}", ":2: models.a.upstream: expected one of default"),
        ("models:\n  a: {set: {when: {1: 2}}}", ":2: models.a.set.when: cannot be sent as JSON"),
        ("models:\n  a: !!python/name:os.getcwd", ":2: could not determine a constructor"),
        ("upstreams:\n  far:\n    url: http://h", ":3: upstreams.far.api: expected one of"),
        ("upstreams:\n  openai:\n    url: localhost:1", ":3: upstreams.openai.url: expected a URL"),
        (
            "upstreams:\n  openai:\n    key_env: UNSET",
            ":3: upstreams.openai.key_env: UNSET is not set",
        ),
        (
            "upstreams:\n  openai:\n    key_env: sk-abc",
            "expected the name of an environment variable$",
        ),
        ("a: [1\nb: 2", ":2: expected ','"),
        ("a: " + "[" * 5000, "nested too deeply"),
        (b"a: \xe9", "not text in UTF-8"),
    ],
    ids=range(17),
)
def test_a_mistake_is_reported_with_its_line(tmp_path, text, said):
    with pytest.raises(TapdError, match=said):
        read(tmp_path, text)


def test_dotenv_fills_in_what_the_environment_lacks(tmp_path):
    (tmp_path / ".env").write_bytes('A=file\r\n\r\nexport B="file"\r\nC=file'.encode("utf-8-sig"))
    assert with_dotenv({"B": "", "C": "own"}, tmp_path) == {"A": "file", "B": "file", "C": "own"}
