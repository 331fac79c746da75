import json

import pytest

from tapd.agents.marks import Marks, read_marks

CLAUDE = {"x-claude-code-session-id": "s"}


def codex(kind, **more):
    turn = json.dumps({"request_kind": kind})
    ids = {"session_id": "s", "thread_id": "s", "x-codex-turn-metadata": turn}
    return {"client_metadata": ids | more}


@pytest.mark.parametrize(
    ("headers", "body", "expected"),
    [
        (CLAUDE | {"x-claude-code-request-class": "auxiliary"}, None, Marks("s", "s", "s", "side")),
        (CLAUDE | {"x-claude-code-agent-id": "a"}, None, Marks("s", "a", "s", "subagent")),
        ({}, {"metadata": {"user_id": '{"session_id": "s"}'}}, Marks("s", "s", "s")),
        ({"session-id": "stale"}, codex("turn"), Marks("s", "s", "s", "main")),
        ({}, codex("compaction"), Marks("s", "s", "s", "compaction")),
        (
            {"x-openai-subagent": "collab_spawn", "x-codex-parent-thread-id": "p"},
            codex("turn", thread_id="t"),
            Marks("s", "t", "p", "subagent"),
        ),
        ({"x-session-id": "a", "x-parent-session-id": "s"}, {}, Marks("s", "a", "s", "subagent")),
        ({"session_id": "s"}, {}, Marks("s", "s", "s")),
        ({}, {"metadata": {"sessionId": "s"}}, Marks("s", "s", "s")),
    ],
)
def test_each_client_is_read_by_its_own_ids(headers, body, expected):
    assert read_marks(headers, body) == expected


@pytest.mark.parametrize("metadata", [None, 7, [], "{", {"user_id": "alice"}, {"sessionId": 7}])
def test_fields_of_another_shape_mark_nothing(metadata):
    assert read_marks({}, {"metadata": metadata}) == Marks()
