"""Rewrites claude-tap's command lines, and an editor's call of a process wrapper, as tapd's own."""

import os
from collections.abc import Iterator

from tapd.errors import TapdError

# A flag of claude-tap's -> ours. None means that it has no use here, and is dropped.
_WITH_VALUE = {
    "--tap-client": "--client",
    "--tap-target": "--target",
    "--tap-proxy-mode": "--mode",
    "--tap-port": "--port",
    "--tap-host": "--host",
    "--tap-live-port": "--viewer-port",
    "--tap-max-traces": "--keep-sessions",
    "--tap-export-prompt": "--export-prompt",
    "--tap-allow-path": None,
    "--tap-output-dir": None,
}
_SWITCHES = {
    "--tap-no-live": "--no-viewer",
    "--tap-no-open": "--no-open",
    "--tap-trust-ca": "--trust-ca",
    "--tap-no-launch": "proxy",
    "--tap-live": None,
    "--tap-store-stream-events": None,
    "--tap-no-update-check": None,
    "--tap-no-auto-update": None,
}
_CLAUDE_COMMANDS = ("agents", "auth", "config", "doctor", "install", "mcp", "plugin", "update")
_REVERSE_BY_DEFAULT = ("claude", "codex", "grok", "kimi", "kimi-code", "openclaw", "codebuddy")


def translate(argv: list[str]) -> list[str]:
    first = argv[0] if argv else ""
    if first == "trust-ca":
        return ["ca", "trust"]
    if first == "dashboard":
        return _dashboard(argv[1:])
    split = argv.index("--") if "--" in argv else len(argv)
    if any(word.startswith("--tap-") for word in argv[:split]):
        return _run(argv[:split], argv[split:])
    return ["--", *argv] if _is_program_path(first) else argv


def _run(before: list[str], after: list[str]) -> list[str]:
    ours, theirs = _sorted(before)
    theirs += after if theirs else after[1:]
    if "proxy" not in ours:
        return [*_words(ours), "--", *_command(theirs, ours.get("--client"))]
    del ours["proxy"]
    [client] = ours.setdefault("--client", ["claude"])[-1:]
    if client in _REVERSE_BY_DEFAULT:  # their users have pointed a base URL at this port
        ours.setdefault("--mode", ["reverse"])
    return ["proxy", *_words(ours)]


def _dashboard(words: list[str]) -> list[str]:
    ours, rest = _sorted(words)
    kept = {"--port": ours["--viewer-port"]} if "--viewer-port" in ours else {}
    kept |= {"--no-open": []} if "--no-open" in ours else {}
    return ["view", *_words(kept), *("--stop" if w in ("stop", "quit") else w for w in rest)]


def _sorted(words: list[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Our options with their values, and the words that are left for the client."""
    ours: dict[str, list[str]] = {}
    theirs: list[str] = []
    with_value = _WITH_VALUE | {name: name for name in ("--intercept", "--export-prompt")}
    switches = _SWITCHES | {name: name for name in ("--no-viewer", "--no-open")}
    rest = iter(words)
    for word in rest:
        flag, equals, value = word.partition("=")
        if flag in with_value:
            value = value if equals else _value(flag, rest)
            ours.setdefault(with_value[flag] or "", []).append(value)
        elif word in switches:
            ours.setdefault(switches[word] or "", [])
        elif flag.startswith("--tap-"):
            raise TapdError(f"{flag} is not a flag that tapd takes over: see `tapd --help`")
        else:
            theirs.append(word)
    ours.pop("", None)
    return ours, theirs


def _value(flag: str, rest: Iterator[str]) -> str:
    if (value := next(rest, None)) is None:
        raise TapdError(f"{flag} needs a value")
    return value


def _words(options: dict[str, list[str]]) -> list[str]:
    return [
        word
        for name, values in options.items()
        for word in [f"{name}={value}" for value in values] or [name]
    ]


def _command(words: list[str], clients: list[str] | None) -> list[str]:
    """claude-tap takes the client's arguments where tapd takes a whole command."""
    from shutil import which

    from tapd.agents.recognise import agent_named, agent_of

    if not words or words[0].startswith("-") or _is_program_path(words[0]):
        return words
    is_program = not clients and words[0] not in _CLAUDE_COMMANDS and which(words[0])
    if is_program or agent_of(words[0]).name:
        return words
    return [agent_named(clients[-1] if clients else "claude").commands[0], *words]


def _is_program_path(word: str) -> bool:
    return os.sep in word and os.path.isfile(word) and os.access(word, os.X_OK)
