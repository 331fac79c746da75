import pytest

from tapd.errors import TapdError
from tapd.net.corporate import proxy_for
from tapd.wire.origin import parse_url


def chosen(url, **environ):
    proxy = proxy_for(parse_url(url)[0], environ)
    return proxy and str(proxy.origin)


@pytest.mark.parametrize(
    ("no_proxy", "host", "exempt"),
    [
        ("corp.test", "corp.test", True),
        ("CORP.test", "api.corp.test.", True),
        ("corp.test", "notcorp.test", False),
        (".corp.test", "api.corp.test", True),
        ("*.corp.test", "api.corp.test", True),
        ("a.test b.test", "b.test", True),
        ("a.test, b.test,", "c.test", False),
        ("*", "a.test", True),
        ("a.test:443", "a.test", True),
        ("a.test:8443", "a.test", False),
        ("192.0.2.0/24", "192.0.2.7", True),
        ("2.7", "192.0.2.7", False),
        ("2001:db8::/32", "[2001:db8::1]", True),
        ("[2001:db8::1]:443", "[2001:db8::1]", True),
        ("", "a.test", False),
        *(("", host, True) for host in ["localhost", "a.localhost", "127.0.0.2", "[::1]"]),
    ],
)
def test_no_proxy_is_read_in_every_dialect(no_proxy, host, exempt):
    assert (chosen(f"https://{host}", HTTPS_PROXY="p:1", NO_PROXY=no_proxy) is None) is exempt


def test_the_variable_is_chosen_by_scheme_and_lower_case_wins():
    environ = {"https_proxy": "https://a", "HTTPS_PROXY": "b", "ALL_PROXY": "c:3128/"}
    assert chosen("https://x", **environ) == "https://a"
    assert chosen("http://x", **environ) == "http://c:3128"


@pytest.mark.parametrize("url", ["socks4://me:hunter2@p:1", "http://me:hunter2@p:port"])
def test_a_proxy_that_cannot_be_used_is_not_gone_round_and_shows_no_password(url):
    with pytest.raises(TapdError, match="HTTPS_PROXY must name an HTTP or SOCKS5 proxy") as error:
        chosen("https://x", HTTPS_PROXY=url)
    assert "hunter2" not in str(error.value)
