"""The manual names only pages, headings, files, commands and options that exist."""

import re
import shlex
from itertools import takewhile
from pathlib import Path

import click
import pytest

from tapd.cli import tapd
from tapd.cli.tap_flags import translate
from tapd.store.segment import PREAMBLE

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return FENCED.sub("", page.read_text())


def code_spans(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(page):
    """The words after `tapd` in each command that the page shows."""
    scripts = [text for language, text in FENCED.findall(page.read_text()) if language == "sh"]
    for line in [*"".join(scripts).replace("\\\n", "").splitlines(), *code_spans(page)]:
        for found in re.findall(r"(?:^|[|&] )tapd ([^|&]+)", line):
            yield shlex.split(found, comments=True)


def unknown_words(words):
    words = list(takewhile("--".__ne__, translate(words)))
    if not words or (words[0].startswith("-") and words[0] not in ("--help", "--version")):
        words.insert(0, "run")
    command = tapd
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        name = words.pop(0)
        if not (command := command.get_command(click.Context(command), name)):
            return [name]
    options = {name for each in command.get_params(click.Context(command)) for name in each.opts}
    given = (word.partition("=")[0] for word in words if re.match(r"--?\w", word))
    return [name for name in given if name not in options]


@every_page
def test_each_link_leads_to_a_file_and_its_heading(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = target.partition("#")
        linked = page.parent / name if name else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), target


@every_page
def test_each_source_file_that_is_named_exists(page):
    folders = r"(?:python3? )?((?:tapd|tapd_viewer|tests|scripts|zipapp|bench(?!/out))/[a-z_./-]*)"
    named = [found[1] for span in code_spans(page) if (found := re.match(folders, span))]
    assert [name for name in named if not (ROOT / name).exists()] == []


@every_page
def test_each_command_and_its_options_exist(page):
    shown = [words for words in commands(page) if words != PREAMBLE.decode().split()[1:]]
    assert [words for words in shown if unknown_words(words)] == []


def test_a_command_or_an_option_that_does_not_exist_is_found():
    assert unknown_words(["ca", "forget"]) == ["forget"]
    assert unknown_words(["show", "last", "--full", "--wide"]) == ["--wide"]
    assert unknown_words(["--loud", "--", "claude", "-p"]) == ["--loud"]


def test_the_manual_shows_every_command():
    manual = "".join(page.read_text() for page in PAGES)
    names = set(tapd.list_commands(click.Context(tapd))) - {"run"}  # which is `tapd --`
    assert [name for name in names if f"tapd {name}" not in manual] == []


def test_the_help_cuts_no_line_about_a_command_short():
    assert "...\n" not in tapd.get_help(click.Context(tapd)).partition("Commands:")[2] + "\n"
