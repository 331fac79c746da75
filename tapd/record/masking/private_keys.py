"""PEM, OpenSSH and PGP private keys, as tools show them: numbered, in a diff, or in part."""

import re

from tapd.record.masking.found import Found

KIND = "private-key"
ANCHOR = b"PRIVATE KEY"

_MARKER = re.compile(rb"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}")
_BREAK = re.compile(rb"(?:\r?\n|\\+r|\\+n)+")
# A line number, grep's file name, a diff's sign, a comment sign or the quote of a source string.
_MARGIN = rb"(?:[^\s:]{1,200}?[:-](?:\d+[:-])?|\s*\d+(?:\t|\xe2\x86\x92|[:|-]| +))??\s*+"
_MARGIN += rb"(?:[>#*\"'`+-]\s*+){0,6}?"
_LINE = re.compile(_MARGIN + rb"(?P<data>(?:[A-Za-z0-9+/]+=*|=[A-Za-z0-9+/]{4})?)[\s\"'`,+\\]*")
_HEADER = re.compile(_MARGIN + rb"(?:Proc-Type|DEK-Info|Version|Comment): .*")
_RUN = re.compile(rb"[A-Za-z0-9+/]{16,}=*")
_ONE_LINE = re.compile(rb"(?: ?[A-Za-z0-9+/=]{16,}+)+")
_FULL_LINE = 40
_LONGEST_LINE = 400
_LONGEST_KEY = 32 * 1024


def find_private_key(text: bytes, at: int) -> Found | None:
    marker = _MARKER.search(text, max(at - 36, 0), at + 24)
    if not marker:
        return None
    if marker[1] == b"BEGIN":
        start, end = marker.start(), _end_of_body(text, marker.end())
    else:
        start, end = _start_of_body(text, marker.start()), marker.end()
    # A diff's plus sign cannot be told from the key's own.
    runs = [run.lstrip(b"+") for run in _RUN.findall(text, start, end)]
    return Found(start, end, KIND, b"\n".join(runs)) if runs else None


def _end_of_body(text: bytes, at: int) -> int:
    """Where the key whose first marker ends at `at` stops, with its last marker if it has one."""
    end = at
    if body := _ONE_LINE.match(text, at):
        at = end = body.end()
    blanks = 0
    while blanks < 4:
        limit = min(at + _LONGEST_LINE, len(text))
        line_break = _BREAK.search(text, at, limit)
        stop = line_break.start() if line_break else limit
        if marker := _MARKER.search(text, at, stop):
            return marker.end() if marker[1] == b"END" else end
        line = _LINE.fullmatch(text, at, stop)
        if line and line["data"] and not line["data"].isdigit():
            if len(line["data"]) < _FULL_LINE and line["data"].isalpha() and line_break:
                blanks += 1  # a word of the prose that follows, unless a marker comes next
            else:
                end, blanks = line.end("data"), 0
        elif line or _HEADER.fullmatch(text, at, stop):
            blanks += bool(line)
        else:
            return _end_of_cut_line(text, at, stop) or end
        if not line_break:
            return _end_of_cut_line(text, at, stop) or end
        at = line_break.end()
    return end


def _end_of_cut_line(text: bytes, at: int, stop: int) -> int | None:
    run = _RUN.search(text, at, stop)
    if not run or run[0].islower() or not _LINE.fullmatch(text, at, run.end()):
        return None
    whole = _RUN.match(text, run.start())
    return whole and whole.end()


def _start_of_body(text: bytes, at: int) -> int:
    """Where the lines of a key start, if only its end is shown."""
    start = at
    stop = text.rfind(b"\n", max(at - _LONGEST_LINE, 0), at)
    while stop > 0 and at - stop < _LONGEST_KEY:
        begin = text.rfind(b"\n", max(stop - _LONGEST_LINE, 0), stop)
        line = _LINE.fullmatch(text, max(begin + 1, stop - _LONGEST_LINE), stop)
        if not line or len(line["data"]) < (1 if start == at else _FULL_LINE):
            break
        start, stop = line.start("data"), begin
    return start
