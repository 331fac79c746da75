"""What changes between two runs of the same session, and so must not tell requests apart.

A date, an id or a duration is noise only where its place or its label says so. The date that a
user asks about, or a time-out in a file that was read, is content.
"""

import re
from collections.abc import Iterable
from datetime import date

from tapd.insight.changes import without_billing
from tapd.llm.masks import MASK

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:\s?[ap]m)?(?: ?(?:z\b|utc|gmt|[+-]\d\d:?\d\d))?"
_DATE = rf"""
    (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{{0,6}},?\ )?
    (?: \d{{4}}[-/]\d\d?[-/]\d\d? | \d\d?[./]\d\d?[./]\d{{4}}
      | (?:\d\d?\.?\ )?{_MONTH}\ (?:\d\d?(?:st|nd|rd|th)?,?\ )?\d{{4}} )
    (?:(?:T|,?\ |\ at\ )(?-x:{_CLOCK}))?
"""
_SPAN = r"(?:\d{1,4}[hm] ?){0,2}\d{1,9}(?:\.\d{1,20})? ?(?:[mµun]?s|(?:milli)?sec(?:ond)?s?)\b"
# Not ` = `, which is how source code and settings give a value.
_LABEL_END = r"""(?!\s=)[\s"'\\:=>*]{1,6}"""


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.VERBOSE)


# In each, the first group is the label, which stays.
_TODAY = _pattern(
    rf"""(\b(?:today['\u2019]s\ date | current[\ _](?:date(?:\ and\ time|[\ _/]?time)?|time|month)
             | date\ is\ now | current\ year)
          (?:\ is)?{_LABEL_END})(?:{_DATE}|(?-x:{_CLOCK})|\d{{4}}\b)"""
)
_STATED_DATE = _pattern(rf"(\b(?:today|date|time|timestamp|now)(?:\ is)?{_LABEL_END}){_DATE}")
_TIMING = _pattern(
    rf"""(\b(?: took | elapsed | duration | (?:wall[\ _]|run\ ?)?time | real | user | sys
              | (?: passed | failed | skipped | deselected | warnings? | errors? | tests? | ran
                  | done | finished | completed? | built | compiled | packages? | target\(s\)
                )\ in
            ){_LABEL_END}
          | \ \((?=(?-x:{_SPAN})\)) | \bok\s{{1,3}}\S{{1,200}}\t
         )(?-x:{_SPAN})"""
)
_MEASURE = _pattern(
    rf"""(\b(?: (?:duration|elapsed|took|wall_time)_?(?:ms|s|secs|seconds|time) | pg?id )
          {_LABEL_END})\d[\d.e-]{{0,24}}"""
)
_PROCESS = _pattern(rf"(\b(?:chunk[\ _]id|running\ with\ session\ id){_LABEL_END})\w{{1,16}}")
_LABELLED_ID = _pattern(
    rf"""\b(?: (?:agent|task|session|thread|request|trace|run|shell|turn)[\ _-]?id | with\ id)
         {_LABEL_END}([\w-]{{5,64}})"""
)
_BACKGROUND_ID = _pattern(r"\bbackground\ with\ id:\ (\w{6,64})")
_PROCESS_ID = _pattern(rf"\b(?:pg?id|running\ with\ session\ id){_LABEL_END}(\d{{4,9}})\b")
# Lines that start with a file's name. Their order is the file system's, or a search's threads'.
_LISTING = re.compile(r"(?m)(?:^(?=[^\s:]{0,400}[./]\w)[\w./@+~-]{1,400}+(?::.*)?(?:\n|\Z)){2,}+")
_SCRATCH_PATH = re.compile(r"/(?:te?mp|var/folders|\.claude|\.codex|\.gemini)/[^\s\"'<>]{1,400}")
_SCRATCH_NAME = re.compile(rf"{_UUID}|(?<=/)(?:tmp\.?\w{{8,10}}\b|pytest-\d+)")
_ADDRESS = re.compile(r" at 0x[0-9a-f]{8,16}>")
_ANY_UUID = _pattern(_UUID)
# What an agent puts into the user's messages by itself.
_INJECTED = re.compile(
    r"<(system-reminder|(?:task|subagent)[-_]notification|(?:environment|session)_(?:context|details))>"
    r"(?:.*?</\1>|.*)",
    re.DOTALL,
)
_MOST_IDS = 16  # in one text; more are data


class Noise:
    """Each method gives a text with its noise replaced by a placeholder.

    `days` are those on which either run took place: a moment in one of them is a clock's reading.
    """

    def __init__(self, days: Iterable[date]) -> None:
        spelt = (rf"{day}[T ]|{day:%b} [ 0]?{day.day} " for day in days)
        self._moment = re.compile(rf"(?:{'|'.join(spelt)})(?i:{_CLOCK})")

    def in_speech(self, text: str) -> str:
        """For what the user or the model says."""
        text = _INJECTED.sub(lambda injected: self.in_instructions(injected[0]), text)
        return _TODAY.sub(r"\1<now>", without_secrets(text))

    def in_output(self, text: str) -> str:
        """For what a tool returns."""
        text = self._moment.sub("<now>", _TODAY.sub(r"\1<now>", without_secrets(text)))
        text = _MEASURE.sub(r"\1<number>", _TIMING.sub(r"\1<duration>", text))
        text = _SCRATCH_PATH.sub(lambda path: _SCRATCH_NAME.sub("<id>", path[0]), text)
        text = _ADDRESS.sub(" at <address>>", _PROCESS.sub(r"\1<id>", text))
        for each in _labelled_ids(text):
            text = text.replace(each, "<id>")
        return _LISTING.sub(_sorted_by_file, text)

    def in_instructions(self, text: str) -> str:
        """For what the agent itself writes: system prompts, tools' descriptions and notices."""
        text = _STATED_DATE.sub(r"\1<now>", without_billing(text))
        return _ANY_UUID.sub("<id>", self.in_output(text))


def without_secrets(text: str) -> str:
    """A key may have been rotated since, or masked by another store."""
    return MASK.sub("[masked]", text)


def fresh_ids(text: str) -> list[str]:
    """The ids in a tool's output that are noise, and that a later call may name."""
    scratch = (name for path in _SCRATCH_PATH.findall(text) for name in _SCRATCH_NAME.findall(path))
    found = [*_labelled_ids(text), *_PROCESS_ID.findall(text), *scratch]
    return list(dict.fromkeys(filter(str.isascii, found)))


def _labelled_ids(text: str) -> list[str]:
    found = [*_BACKGROUND_ID.findall(text), *filter(_looks_fresh, _LABELLED_ID.findall(text))]
    return list(dict.fromkeys(found)) if len(set(found)) <= _MOST_IDS else []


def _sorted_by_file(listing: re.Match[str]) -> str:
    lines = listing[0].removesuffix("\n").split("\n")
    lines.sort(key=lambda line: line.partition(":")[0])
    return "\n".join(lines) + "\n" * listing[0].endswith("\n")


def _looks_fresh(value: str) -> bool:
    """Made at random, as a name or a row's number is not."""
    return len(value) > 5 and bool(re.search(r"\d[a-zA-Z]|[a-zA-Z]\d+[a-zA-Z]", value))
