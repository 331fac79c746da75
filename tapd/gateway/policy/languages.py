"""Which language a fence's tag, a file's name or a piece of code is in."""

import re

PARSED = ("python", "javascript", "typescript")

_EXTENSIONS = {
    "python": "py pyi pyw",
    "javascript": "js jsx mjs cjs",
    "typescript": "ts tsx mts cts",
    "c": "c h",
    "cpp": "cpp cc cxx hpp",
    "csharp": "cs",
    "kotlin": "kt kts",
    "markdown": "md mdx",
    "ruby": "rb",
    "rust": "rs",
    "shell": "sh bash zsh",
    "yaml": "yaml yml",
    **{name: name for name in ("css", "dart", "go", "html", "java", "json", "lua", "php")},
    **{name: name for name in ("scala", "scss", "sql", "svelte", "swift", "toml", "vue", "xml")},
}
_BY_EXTENSION = {each: name for name, all_ in _EXTENSIONS.items() for each in all_.split()}
_BY_TAG = _BY_EXTENSION | {
    "python3": "python",
    "py3": "python",
    "node": "javascript",
    "react": "javascript",
    "javascriptreact": "javascript",
    "typescriptreact": "typescript",
    "c++": "cpp",
    "c#": "csharp",
    "golang": "go",
}
_WORD = re.compile(r"[\w./\\@-]++", re.ASCII)
_PRODUCTS = frozenset(("node.js", "next.js", "vue.js", "react.js", "nuxt.js", "three.js", "d3.js"))
_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|__tests__|specs?)/|(?:^|/)(?:test_[^/]*|conftest\.py|tests?\.\w+)$"
    r"|[._-](?:test|spec)\.\w+$|[a-z]Tests?\.\w+$"
)
# How a line of code starts, and a line of prose does not.
_OPENING = re.compile(
    r"""^[ \t]{0,80}+(?:
      (?P<python>(?:async\ )?def\ \w+\( | class\ \w+(?:\([^\n)]{0,200}\))?:[ \t\r]*$
        | from\ [\w.]+\ import\ [\w(*] | import\ [\w.]+(?:\ as\ \w+|(?:,\ [\w.]+)*)[ \t\r]*$)
    | (?P<typescript>(?:export\ )?(?:interface\ \w+[^\n{]{0,200}\{ | type\ \w+\ =))
    | (?P<javascript>import\ (?:["'{*]|[^\n]{1,200}\ from\ ["'])
        | (?:export\ (?:default\ )?)?(?:(?:async\ )?function\b[ *]{0,3}[\w$]*+\ ?[(<]
          | class\ \w+(?:\ extends\ [\w.]+)?\ ?[{<]
          | (?:const|let|var)\ (?:[\w$]+(?::[^\n=]{1,100})?|[\[{][^\n=]{1,200})\ ?=)
        | (?:return\ \(?)?<[A-Za-z][^\n]{0,200}?(?:\ className=|\ \w+=\{) | use[A-Z]\w+\()
    )""",
    re.MULTILINE | re.VERBOSE,
)


def language_named(tag: str) -> str:
    tag = tag.lower()
    return _BY_TAG.get(tag, tag)


def language_of_file(name: str) -> str:
    stem, _, extension = name.rpartition(".")
    return _BY_EXTENSION.get(extension.lower(), "") if stem else ""


def first_code(text: str) -> tuple[int, str] | None:
    """Where the first line that is plainly code starts, and its language."""
    found = _OPENING.search(text)
    return (found.start(), found.lastgroup or "") if found else None


def file_named_in(text: str) -> str:
    """The last source file that `text` names."""
    dotted = [word for word in text.split() if "." in word[:-1]]
    for word in reversed(_WORD.findall(" ".join(dotted))):
        name: str = word.rstrip(".")
        if language_of_file(name) and name.lower() not in _PRODUCTS:
            return name.lstrip("@").replace("\\", "/")
    return ""


def is_test_file(name: str) -> bool:
    return bool(_TEST_FILE.search(name[-300:]))
