"""Secrets that stand at a fixed place in a command or a file, with no `=` before them."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from tapd.record.masking import values
from tapd.record.masking.assignments import CREDENTIAL
from tapd.record.masking.found import Found
from tapd.record.masking.names import Promise, promise

_VALUE = rb"""(?:"(?P<double>[^"\n]{3,512})"|'(?P<single>[^'\n]{3,512})'
    |(?P<bare>[^\s"'`\\=-][^\s"'`\\]{2,4096}(?<![;,.)])))"""
_OPTIONS = rb"(?:\ [^\s|;&]{1,128}+){0,16}?"
_BREAK = rb"(?:\s++(?:[^\s:]*+:)?(?:L?\d++(?:\xe2\x86\x92|[:|\s])|[+-])?\s*+)"  # and a margin
_NAMES_SECRET = rb"[^,]{0,48}?(?i:key|token|secret|pass|pwd)"


class Phrase(NamedTuple):
    anchors: bytes  # separated by commas
    rest: bytes  # a verbose pattern, with the secret in its last group
    hint: bytes = b""  # a quick look at what follows the anchor, at any depth of escapes
    is_secret: Callable[[bytes], bool] = bool
    kind: str = "password"


def _is_no_port(value: bytes) -> bool:
    return not re.fullmatch(rb"[\d.]+:[\d:]+", value)


def _holds_random(cookies: bytes) -> bool:
    return any(map(values.is_random, re.findall(rb"=([^\s;]+)", cookies)))


PHRASES = (
    Phrase(
        b"mysql,mariadb", rb"[\w-]*+" + _OPTIONS + rb"\ -p" + _VALUE, rb".{0,300}? -p", _is_no_port
    ),
    Phrase(b"sshpass -p", rb"\ ?" + _VALUE),
    Phrase(b"redis-cli", _OPTIONS + rb"\ (?:-a|--pass)\ " + _VALUE),
    Phrase(b"docker login,podman login,az login,mongosh", _OPTIONS + rb"\ -p\ " + _VALUE),
    Phrase(b"requirepass ,masterauth ", _VALUE + rb"(?!\ \w)"),
    Phrase(
        b"machine ,default login ",  # .netrc
        rb"[\w.:@-]++(?:%b(?:login|account)\ ++\S++){0,2}%bpassword\ ++%b(?!\ (?!login|mach)\w)"
        % (_BREAK, _BREAK, _VALUE),
        rb"(?s).{0,256}?password ",
    ),
    Phrase(b"PASSWORD ',with password ',IDENTIFIED BY ',' identified by '", rb"([^'\s]{3,256})'"),
    Phrase(
        b":5432:,:5433:,:6432:",  # .pgpass: host, port, database, user, password
        rb"(?:\*|[A-Za-z_][\w.-]*+):(?:\*|[A-Za-z_][\w.@-]*+):([^\s\"'`]{3,256}+)",
    ),
    Phrase(b"jdbc:oracle:thin:", rb"\w++/([^\s@]{3,128})@"),
    Phrase(
        b"ENV ,SetEnv ,setenv ,setx ,set -x ,set -gx ,set -Ux ,configure set ,config set ",
        rb"(?P<name>[\w./:-]++)\ ++" + _VALUE + rb"(?!\ \w)",
        _NAMES_SECRET,
        kind=CREDENTIAL,
    ),
    Phrase(
        b"define(,getenv(,environ.get(,environ.setdefault(,env(,ENV.fetch(",
        rb"""\ ?["'](?P<name>\w++)["'],\ ?(?:default=)?(?=["'])""" + _VALUE,
        _NAMES_SECRET,
        values.is_mixed,
        CREDENTIAL,
    ),
    Phrase(
        b"form-data; name=",
        rb'"(?P<name>[\w.-]++)"\r?\n\r?\n([^\s"]++)(?=\r?\n--)',
        _NAMES_SECRET,
        kind=CREDENTIAL,
    ),
    Phrase(b"&sig=,?sig=,-Signature=", rb"([\w%+/=-]{32,}+)", b"", values.is_random, CREDENTIAL),
    Phrase(
        b"Cookie: ,cookie: ",
        rb"""((?:[\w.-]++=[^\s;"'`\\]*+(?:;\ (?=[\w.-]++=))?)++)""",
        rb"[\w.-]+=",
        _holds_random,
        "cookie",
    ),
    Phrase(
        b"Private-Lines: ",  # PuTTY
        rb"\d++%b((?:[A-Za-z0-9+/=]{4,}+%b)+?)(?=Private-MAC)" % (_BREAK, _BREAK),
        kind="putty-key",
    ),
)

HINTS = {anchor: re.compile(row.hint) for row in PHRASES for anchor in row.anchors.split(b",")}

_ROWS = {anchor: row for row in PHRASES for anchor in row.anchors.split(b",")}


def find_after(anchor: bytes, text: bytes, at: int) -> Found | None:
    row = _ROWS[anchor]
    phrase = _pattern(row.rest).match(text, at + len(anchor))
    if not phrase or not phrase.lastindex:
        return None
    value, name = phrase[phrase.lastindex].rstrip(), phrase.groupdict().get("name")
    if values.is_stand_in(value) or values.is_field(value) or not row.is_secret(value):
        return None
    if name and not _is_promised(name, value):
        return None
    start = phrase.start(phrase.lastindex)
    return Found(start, start + len(value), row.kind, value)


def _is_promised(name: bytes, value: bytes) -> bool:
    if not promise(name) or values.is_place(value) or values.is_number(value):
        return False
    if promise(name) is Promise.WEAK:
        return values.is_random(value) and values.is_opaque(value)
    return name.isupper() or values.is_mixed(value)


@cache
def _pattern(rest: bytes) -> re.Pattern[bytes]:
    return re.compile(rest, re.VERBOSE)
