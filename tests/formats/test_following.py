"""`tapd -- cursor-agent`, with a stand-in that writes transcripts as Cursor does."""

import json
import os
import subprocess

from tapd.store.history import Store
from tests.support.formats import imported, records, save, texts
from tests.support.launching import TAPD
from tests.support.waiting import wait_for


def row(role, text):
    return {"role": role, "message": {"content": [{"type": "text", "text": text}]}}


def test_cursor_is_recorded_while_it_runs_from_what_it_adds_in_this_project(tmp_path):
    (project := tmp_path / "my.app").mkdir()
    (agent := tmp_path / "cursor-agent").write_text('#!/bin/sh\ncat >> "$TRANSCRIPT"\nexit 3\n')
    agent.chmod(0o755)
    projects = tmp_path / ".cursor/projects"
    name = str(project).replace("/", "-").replace(".", "-").strip("-")
    path = projects / name / "agent-transcripts/c1/c1.jsonl"
    save(path, [row("user", "Yesterday's."), row("assistant", "Old.")])

    with subprocess.Popen(
        [*TAPD, "--no-viewer", "--", agent, "--model", "composer"],
        cwd=project,
        env=os.environ | {"HOME": str(tmp_path), "TRANSCRIPT": str(path)},
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as running:
        last = json.dumps(row("assistant", "Last."))
        for text in (json.dumps(row("user", "Today's.")), json.dumps(row("assistant", "New."))):
            print(text, file=running.stdin)
        print(last[:20], end="", file=running.stdin, flush=True)
        store = Store()
        wait_for(lambda: store.select_turns("1"))
        save(projects / "other/agent-transcripts/c2.jsonl", [row("assistant", "The editor's.")])
        said = running.communicate(last[20:])[1]

    assert (running.returncode, "2 turns" in said, "JSON" in said) == (3, True, False)
    assert [(r["reply"]["text"], r["model"], r["parent"]) for r in records()] == [
        ("New.", "composer", None),
        ("Last.", "composer", 1),
    ]
    assert texts(records()[0]) == ["Yesterday's.", "Old.", "Today's."]
    assert imported(path)["turns"] == 1
