"""Exports and imports through the commands, and small sources to import."""

import json
from datetime import UTC, datetime

from click.testing import CliRunner

from tapd.cli import tapd
from tests.support.recording import MODEL, asking, saying

NOON = 1_790_000_000


def run(*words):
    return CliRunner().invoke(tapd, list(map(str, words)), catch_exceptions=False)


def exported(name="jsonl", *words):
    result = run("export", *(words or ["--all"]), "--format", name)
    assert result.exit_code == 0, result.output
    return result.stdout_bytes


def records(name="jsonl", *words):
    return [json.loads(line) for line in exported(name, *words).split(b"\n")[:-1]]


def imported(*paths):
    """The outcome, with what was reported under `said`."""
    result = run("import", "--json", *paths)
    return json.loads(result.stdout) | {"said": result.stderr, "exit": result.exit_code}


def stamp(seconds):
    return datetime.fromtimestamp(NOON + seconds, UTC).isoformat()


def save(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def on_disk(home):
    """All that the store's sessions hold, and its catalog."""
    catalog = b"".join(path.read_bytes() for path in home.glob("catalog*"))
    return (exported() + catalog).decode(errors="replace")


def tap_record(turn, request=None, reply=None, at=None, **fields):
    """One of claude-tap's, of a call that takes a second."""
    history = [f"{who} {n}" for n in range(1, turn + 1) for who in ("question", "answer")]
    return {
        "timestamp": stamp(10 * turn if at is None else at),
        "request_id": f"req_{turn:012x}",
        "turn": turn,
        "duration_ms": 1000,
        "request": {
            "method": "POST",
            "path": "/v1/messages",
            "headers": {},
            "body": request or asking(*history[:-1]),
        },
        "response": {"status": 200, "headers": {}, "body": reply or saying(history[-1])},
        "upstream_base_url": "https://api.anthropic.com",
        "capture": {"client": "claude", "proxy_mode": "reverse"},
    } | fields


class ClaudeRows(list):
    """A transcript of Claude Code's. Each row follows the last, a second later."""

    def __init__(self, session="s-1", began=0, **common):
        self.common = {"sessionId": session, "cwd": "/project", "isSidechain": False} | common
        self.began = began

    def add(self, kind, **fields):
        uuid = f"{self.common.get('agentId', 'row')}-{len(self)}"
        place = {"uuid": uuid, "parentUuid": self[-1]["uuid"] if self else None}
        timed = {"type": kind, "timestamp": stamp(self.began + len(self))}
        self.append(self.common | place | timed | fields)
        return uuid

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def result(self, call_id, text):
        return self.user([{"type": "tool_result", "tool_use_id": call_id, "content": text}])

    def assistant(self, reply_id, block, output=5, **fields):
        message = saying(block, output_tokens=output) | {"id": reply_id, "model": MODEL} | fields
        return self.add("assistant", message=message)


def tool_use(call_id, name="Read", **given):
    return {"type": "tool_use", "id": call_id, "name": name, "input": given}


def texts(record, member="messages"):
    """What each message of a record's request says first."""
    firsts = (each["content"][0] for each in record["request"]["body"][member])
    return [block.get("text") or block.get("content") or block["id"] for block in firsts]
