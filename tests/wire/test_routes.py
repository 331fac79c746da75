from types import SimpleNamespace

import pytest

from tapd.errors import TapdError
from tapd.wire.http import ProtocolError, parse_request_head
from tapd.wire.origin import parse_authority
from tapd.wire.routes import Routes


def route(routes, target):
    request = parse_request_head(f"GET {target} HTTP/1.1\r\n\r\n".encode())
    origin, head, recorded = routes.route(request)
    return SimpleNamespace(origin=origin, recorded=recorded), parse_request_head(head)


@pytest.mark.parametrize(
    ("base", "asked", "sent"),
    [
        ("", "/v1/messages", "/v1/messages"),
        ("/", "//a/../%3A?b=%20", "//a/../%3A?b=%20"),
        ("/v1", "/v1/messages?beta=true", "/v1/messages?beta=true"),
        ("/v1/", "/chat/completions", "/v1/chat/completions"),
        ("/v1", "/v1beta/models", "/v1/v1beta/models"),
        ("/v1/messages", "/v1/messages", "/v1/messages"),
        ("/v1/messages/", "/v1/messages/count_tokens", "/v1/messages/count_tokens"),
        ("/a/v1/messages", "/v1/models", "/a/v1/models"),
        ("/api/v1", "/api/v1/responses", "/api/v1/responses"),
        ("/api/anthropic", "/v1/messages", "/api/anthropic/v1/messages"),
        ("/api", "/api/chat", "/api/api/chat"),
        ("/d?api-version=1", "/responses?x=y", "/d/responses?x=y&api-version=1"),
    ],
)
def test_the_target_goes_in_front_and_nothing_is_doubled(base, asked, sent):
    found, head = route(Routes(target=f"https://API.test:443{base}"), asked)
    assert (head.target, head.get("host"), found.recorded) == (sent, "api.test", True)


@pytest.mark.parametrize(
    ("pattern", "address", "expected"),
    [
        ("api.test", "API.test.:8443", True),
        ("api.test", "evil-api.test:443", False),
        ("*.test", "a.b.test:443", True),
        ("*.test", "a.test.evil:443", False),
        ("bedrock-*.*.aws", "bedrock-runtime.eu.aws:443", True),
        ("localhost:11434", "localhost:11434", True),
        ("localhost:11434", "localhost:3000", False),
        ("[::1]:80", "[::1]:80", True),
        ("::1", "[::1]:81", True),
        ("https://Api.test:8/v1", "api.test:8", True),
    ],
)
def test_hosts_are_matched_by_glob_and_port(pattern, address, expected):
    assert Routes([pattern]).intercepts(parse_authority(address, "https")) is expected


@pytest.mark.parametrize(
    ("asked", "sent"),
    [
        ("/m/1/v1/responses", "http://one/v1/responses"),
        ("/m/10?q", "http://ten/?q"),
        ("/m/11/x", "http://rest/m/11/x"),
    ],
)
def test_a_mount_leads_to_an_upstream_of_its_own(asked, sent):
    routes = Routes([], "http://rest", {"/m/1": "http://one/v1", "/m/10": "http://ten"})
    found, head = route(routes, asked)
    assert f"{found.origin}{head.target}" == sent


def test_an_absolute_target_decides_the_host():
    found, head = route(Routes(["a"], "http://target"), "HTTP://[::1]:81?q")
    assert (str(found.origin), found.recorded) == ("http://[::1]:81", False)
    assert (head.target, head.get("host")) == ("/?q", "[::1]:81")


@pytest.mark.parametrize(
    "target", ["/x", "*", "ftp://a/", "http://u:p@a/", "http://a:0/", "http://a:99999/", "http:///"]
)
def test_a_request_with_no_usable_destination_is_refused(target):
    with pytest.raises(ProtocolError):
        route(Routes(), target)


@pytest.mark.parametrize("target", ["api.test", "https://me:hunter2@a", "https://a/b c"])
def test_a_bad_target_is_a_plain_error_that_shows_no_password(target):
    with pytest.raises(TapdError, match="target") as error:
        Routes(target=target)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("pattern", ["", "a b", "a:port"])
def test_a_bad_pattern_is_a_plain_error(pattern):
    with pytest.raises(TapdError, match="cannot intercept"):
        Routes([pattern])
