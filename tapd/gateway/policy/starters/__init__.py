"""The files that `tapd policy init` writes: the same rules in each language."""

from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path

_LOCALE_VARIABLES = ("LC_ALL", "LC_MESSAGES", "LANG")  # in POSIX's order


def language_of_locale(environ: Mapping[str, str]) -> str:
    locale = next(filter(None, map(environ.get, _LOCALE_VARIABLES)), "C")
    if locale.partition(".")[0] not in ("C", "POSIX"):
        locale = environ.get("LANGUAGE") or locale  # as gettext does
    return "zh" if locale.lower().startswith("zh") else "en"


def write_starters(folder: Path, language: str) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it was written. One that is there stays as it is."""
    folder.mkdir(parents=True, exist_ok=True)
    for starter in sorted((files(__name__) / language).iterdir(), key=lambda each: each.name):
        path = folder / starter.name
        try:
            with path.open("xb") as file:
                file.write(starter.read_bytes())
        except FileExistsError:
            yield path, False
        else:
            yield path, True
