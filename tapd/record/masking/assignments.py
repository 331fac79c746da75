"""Secrets that are known by what stands before them: a name, a scheme word or a URL's user."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from tapd.record.masking import values
from tapd.record.masking.found import Found
from tapd.record.masking.literals import unescape
from tapd.record.masking.names import Promise, is_credential_header, promise, signs_in

CREDENTIAL = "credential"
SCHEME = re.compile(rb"(?i:bearer|basic|token|digest|negotiate|bot|api-?key|aws4-[\w-]+) +")

# Quick looks at what follows an anchor, at any depth of escapes. Most anchors end here.
_GIVEN = rb"""[\w.-]{0,64}+(?:\\*+["']\]?)?(?:[ \t]|\\++t){0,32}+(?:[:>]|\??=(?!=\ ))"""
_EVIDENT_CODE = rb"""
    (?:\ (?:str|string)\ =)?\ ?
    (?: [A-Za-z_.]{1,80}+(?:[,;)]++(?:\s|\\++[nr])|(?:\(\)|[(\[]\\*+["']))
      | (?<=\ )(?:[A-Za-z_.]{4,80}+[(\[]|(?:None|str|int|bool|self|this|await|new)\b)
    )"""
MAY_BE_SET = re.compile(_GIVEN)
MAY_BE_GIVEN = re.compile(_GIVEN + rb"(?!" + _EVIDENT_CODE + rb")", re.VERBOSE)
MAY_HAVE_USER = re.compile(rb"[^\s/:@]{0,256}+(?:@|:[^\s@]{0,1024}+@)")

_NAME_BYTES = bytes(byte for byte in range(128) if chr(byte).isalnum()) + b"_-."
_SEPARATOR = re.compile(
    rb"""([\w.-]{0,64}+)
    (?:["']\]?)?
    (?P<sign>(?::\ (?:str|string))?[ \t]{0,32}(?::=|=>(?=[\s"\x27])|\?=|=(?!=[\s="\x27]))|\ ?:(?!:)|>)
    (?P<gap>[ \t]{0,32})""",
    re.VERBOSE,
)
_QUOTED = re.compile(rb"""[bru]?(?:"((?:[^"\\\n]++|\\.)*+)(?:"|\\?$)|'([^'\n]*+)(?:'|$))""", re.M)
_WORD = re.compile(rb"\S*+")
_INLINE_WORD = re.compile(rb"""(?:[^\s"'`&;,<\\]++|\\(?![nrt"])|[&;,](?![\w.-]+=|[\s"']|$))*+""")
_MORE_WORDS = re.compile(rb"(?: [^\s#/=\\|&$-][^\s/=]*+){1,24}+(?=[ \t]*(?:\r?$|[ \t]#))", re.M)
_COMMAND = re.compile(rb" (?:npm|npx|node|python3?|uv|make|psql|mysql|docker|go|cargo|yarn|bash)\b")
# What tools put before a line of a file: its number, grep's file name, a diff's sign.
_MARGIN = re.compile(
    rb"(?:\xef\xbb\xbf|[^\s:]+:|\s*\d+(?:\t|\xe2\x86\x92|[:| -])|[\s<>+#-]){0,24}+"
    rb"(?:(?:export|set|declare -x|ENV|ARG) +)?"
)
_API_FIELDS = (b"authorization", b"authorization_token")
_URL_PASSWORD = re.compile(
    rb"""://[^\s:/?#"'<>\[]{0,128}+:(?!\d{1,5}[/?#,])([^\s/"'<>]{1,256}|[^\s"'<>@]{1,64})@[\w\[$-]"""
)
_URL_TOKEN = re.compile(rb"://(?=[A-Za-z]*+\d)([A-Za-z\d]{32,256}+)(?::|:x-oauth-basic)?@")
_BEARER = re.compile(rb"\w+ +([\w.~+/-]{15,}[\w~+/-]=*)")
_USER_OPTION = re.compile(rb""" (?:-u|--user) ["']?[^\s:"']{1,128}:([^\s"']{4,256})""")
_HEADER_OBJECT = re.compile(rb'headers"\s*:\s*\{')
_MEMBER = re.compile(rb'\s*"([\w-]+)"\s*:\s*"((?:[^"\\\n]++|\\.)*+)"\s*,?')
_PLAIN_HEADERS = (b"accept", b"content-type", b"user-agent", b"mcp-protocol-version")
_ENOUGH_TO_JUDGE = 256  # reading all of each harmless value would take quadratic time


class Assignment(NamedTuple):
    name: bytes
    start: int
    end: int
    value: bytes
    quoted: bool
    tight: bool  # NAME=value
    equals: bool
    own_line: bool


def read_assignment(
    text: bytes, at: int, signing_in: bool, longest: int = _ENOUGH_TO_JUDGE
) -> Assignment | None:
    """The start of the value that is given to the secret-sounding name around `at`."""
    separator = _SEPARATOR.match(text, at)
    if not separator:
        return None
    before = text[max(at - 64, 0) : at]
    name = (before[len(before.rstrip(_NAME_BYTES)) :] + separator[1]).lstrip(b"-")
    name_at = separator.end(1) - len(name)
    if text[name_at - 1 : name_at] == b"\\":  # the letter of an escape
        name, name_at = name[1:], name_at + 1
    least = Promise.WEAK if name.isupper() else Promise.TOKEN
    if not (promise(name) >= least or (signing_in and signs_in(name))):
        return None
    sign, start = separator["sign"], separator.end()
    opener = text[max(name_at - 1, 0) : name_at]
    if sign == b">" and opener != b"<":
        return None
    if opener == sign == b":" and not separator["gap"]:  # a part of an ARN, or of a mask
        return None
    tight = sign == b"=" and not separator["gap"]
    line = text.rfind(b"\n", max(name_at - 256, 0), name_at) + 1 or max(name_at - 256, 0)
    own_line = not signing_in and sign != b">" and bool(_MARGIN.fullmatch(text, line, name_at))
    if text.startswith((b"=", b">"), start) and not (own_line and name.isupper()):  # an operator
        return None
    limit = start + longest
    if quoted := _QUOTED.match(text, start, limit):
        start, end = quoted.span(quoted.lastindex or 0)
        start = _after_scheme(text, start, end)
        value = text[start:end] if quoted[1] is None else unescape(text[start:end])
    elif text[separator.end(1)] == ord('"') and sign.endswith(b":"):
        return None  # a number or an object: a mask in its place would not be JSON
    else:
        start = _after_scheme(text, start, limit)
        end = _end_of_bare(text, start, limit, own_line, phrase=name.isupper() and b"=" in sign)
        value = text[start:end]
        if tight and (signing_in or opener in (b"?", b"&")):
            value = unquote_to_bytes(value)
    return Assignment(name, start, end, value, bool(quoted), tight, b"=" in sign, own_line)


def find_named(text: bytes, at: int, signing_in: bool = False) -> Found | None:
    given = read_assignment(text, at, signing_in)
    if not given or values.is_stand_in(given.value):
        return None
    if signing_in and signs_in(given.name):
        if given.name.lower() == b"code" and _is_error_code(given.value):
            return None
    elif not _is_secret(given):
        return None
    whole = read_assignment(text, at, signing_in, len(text))
    return whole and Found(whole.start, whole.end, _kind(whole), whole.value)


def find_url_password(text: bytes, at: int) -> Found | None:
    url = _URL_TOKEN.match(text, at) or _URL_PASSWORD.match(text, at)
    if not url or url[1].lower() in (b"pass", b"password") or values.is_stand_in(url[1]):
        return None
    return Found(*url.span(1), "password", unquote_to_bytes(url[1]))


def find_bearer(text: bytes, at: int) -> Found | None:
    bearer = _BEARER.match(text, at)
    if not bearer or not values.is_random(bearer[1]):
        return None
    return Found(*bearer.span(1), CREDENTIAL, bearer[1])


def find_curl_password(text: bytes, at: int) -> Found | None:
    option = _USER_OPTION.match(text, at)
    if (
        not option
        or values.is_stand_in(option[1])
        or b"curl " not in text[max(at - 300, 0) : at + 1]
    ):
        return None
    return Found(*option.span(1), "password", option[1])


def find_in_header_object(text: bytes, at: int) -> Iterator[Found]:
    """Credentials among `"headers": {…}`. Those of a request's MCP server may have any name."""
    opening = _HEADER_OBJECT.match(text, at)
    if not opening:
        return
    for_server = b'"server_label"' in text[max(at - 2048, 0) : at + 2048]
    at = opening.end()
    while member := _MEMBER.match(text, at):
        at = member.end()
        name = member[1].lower()
        if is_credential_header(name.decode()) or (for_server and name not in _PLAIN_HEADERS):
            start = _after_scheme(text, *member.span(2))
            value = unescape(text[start : member.end(2)])
            if not (values.is_stand_in(value) or (value.isupper() and values.is_field(value))):
                yield Found(start, member.end(2), CREDENTIAL, value)


def _after_scheme(text: bytes, start: int, end: int) -> int:
    scheme = SCHEME.match(text, start, end)
    return scheme.end() if scheme else start


def _end_of_bare(text: bytes, start: int, limit: int, own_line: bool, phrase: bool) -> int:
    word = (_WORD if own_line else _INLINE_WORD).match(text, start, limit)
    assert word
    end = word.end()
    if not own_line:
        is_whole = b"(" in word[0] or word[0].endswith(b"...")
        return end if is_whole else start + len(word[0].rstrip(b")."))
    if word[0].startswith(b"#"):
        return start if text[start - 1 : start].isspace() else end
    if not phrase or _COMMAND.match(text, end) or values.is_stand_in(word[0]):
        return end
    more = _MORE_WORDS.match(text, end)
    return more.end() if more else end


def _is_secret(given: Assignment) -> bool:
    name, value, promised = given.name, given.value, promise(given.name)
    is_variable = given.tight and name.isupper()
    if not given.quoted:
        is_code = values.is_lookup if is_variable and given.own_line else values.is_code
        if is_code(value.split(b" ")[0]):
            return False
    if values.is_place(value) and b"WEBHOOK" not in name:
        return False
    if promised is Promise.WEAK:
        is_key = is_variable and name.endswith(b"KEY") and len(value) >= 8
        looks_so = values.is_mixed(value) if is_key else values.is_random(value)
        return looks_so and values.is_opaque(value.replace(b"?", b""))
    if given.quoted and name.lower() in _API_FIELDS and b" " not in value:
        return True
    if is_variable or (given.tight and given.own_line and not given.quoted):
        return _is_env_value(given)
    return _is_setting(given)


def _is_env_value(given: Assignment) -> bool:
    """NAME=value is taken at its word, unless it is an argument of a call."""
    value = given.value
    if values.is_number(value):
        return len(value) >= (4 if promise(given.name) is Promise.STRONG else 8)
    if given.quoted:
        return True
    is_argument = value.endswith((b",", b")")) or value.upper() == given.name.upper()
    if is_argument and values.is_name(value) and not values.is_mixed(value):
        return False
    if given.name.isupper():
        return not given.name.endswith(b"AUTH") or values.is_mixed(value)  # or it is a method
    return values.is_mixed(value) or (value.isalpha() and not values.speaks_of_secrets(value))


def _is_setting(given: Assignment) -> bool:
    """name = value or name: value, which a program's constants and members look like too."""
    name, value = given.name, given.value
    is_strong = promise(name) is Promise.STRONG
    if not (is_strong or values.is_opaque(value)):
        return False
    if values.is_random(value) and not values.is_name(value):
        return True
    if values.is_field(value):
        return False
    if is_strong and name.isupper() and (given.own_line or given.quoted) and len(value) >= 6:
        is_member = not given.equals and b"PASS" not in name and b"SECRET" not in name
        if not (is_member or value.isupper() or value.upper().replace(b"-", b"_") in name):
            return given.equals or b" " not in value
    if not values.is_mixed(value) or (not is_strong and len(value) < 12):
        return False
    is_bare_name = not given.quoted and not given.tight and values.is_name(value)
    return not (is_bare_name and given.equals and (b"_" in value or not given.own_line))


def _is_error_code(value: bytes) -> bool:
    is_words = value.replace(b"_", b"").isalpha() and (value.islower() or value.isupper())
    return is_words or (value.isdigit() and len(value) < 4)


def _kind(given: Assignment) -> str:
    name = given.name.lower().replace(b"_", b"")
    if b"secretaccesskey" in name or name.startswith(b"awssecret"):
        return "aws-secret-key"
    if given.name.isupper() and given.equals:
        return "env-secret"
    return "password" if b"pass" in name or b"pwd" in name else CREDENTIAL
