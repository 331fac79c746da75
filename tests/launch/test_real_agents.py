"""The six real agents, against a mock model in a namespace that has only loopback."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.support.launching import TAPD, records
from tests.support.shared import SHARED, needs_shared

pytestmark = [
    needs_shared,
    pytest.mark.skipif(not os.environ.get("AGENTS_DIR"), reason="AGENTS_DIR is not set"),
    pytest.mark.timeout(600),
]

AGENTS = ["claude", "codex", "gemini", "opencode", "pi", "qwen"]

# What differs between any two runs: ids, times and the hashes made of them.
FRESH = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}|cch=\w+|ses_\w+|[\d.]+"
)


def run_agent(agent, folder, *wrapper, options=()):
    """The model requests that the mock saw."""
    command = [sys.executable, SHARED / "agents" / "run", agent, "--turns=2", "--keep", folder]
    done = subprocess.run([*command, *options, "--", *wrapper], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return [json.loads(line) for line in (folder / "requests.jsonl").read_text().splitlines()]


def comparable(requests):
    def masked(request):
        headers = [pair for pair in request["headers"] if pair[0].lower() != "sec-websocket-key"]
        seen = [request["host"], request["path"], request["transport"], headers, request["body"]]
        return FRESH.sub("#", json.dumps(seen))

    return sorted(map(masked, requests))


def assert_each_call_is_a_turn_with_its_parent(requests):
    calls = [call for call in requests if json.loads(call["body"]).get("generate") is not False]
    turns = records()
    assert sorted(turn["reply"]["text"] for turn in turns) == sorted(call["said"] for call in calls)
    assert {turn["state"] for turn in turns} == {"complete"}
    loop = [turn for turn in turns if turn["reply"]["text"] != "Mock side reply."]
    assert [turn["parent"] for turn in loop] == [None, *(turn["turn"] for turn in loop[:-1])]


@pytest.mark.parametrize("agent", AGENTS)
def test_with_no_option_the_provider_sees_what_it_would_without_tapd(agent, tmp_path):
    direct = run_agent(agent, tmp_path / "direct")
    recorded = run_agent(agent, tmp_path / "recorded", *TAPD, "--")
    assert comparable(recorded) == comparable(direct)
    assert_each_call_is_a_turn_with_its_parent(recorded)


@pytest.mark.parametrize("agent", AGENTS)
def test_reverse_mode_records_every_call(agent, tmp_path):
    recorded = run_agent(agent, tmp_path / "recorded", *TAPD, "--mode=reverse", "--")
    assert_each_call_is_a_turn_with_its_parent(recorded)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_claudes_own_settings_cannot_take_it_past_tapd(mode, tmp_path):
    settings = json.dumps({"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:8900", "NO_PROXY": "*"}})
    (folder := tmp_path / "config").mkdir()
    (folder / "settings.json").write_text(settings)
    wrapper = ["env", f"CLAUDE_CONFIG_DIR={folder}", *TAPD, f"--mode={mode}", "--"]
    script = f'exec {" ".join(wrapper)} "$0" --settings \'{{"model": "claude-haiku-4-5"}}\' "$@"'
    recorded = run_agent("claude", tmp_path / "recorded", "sh", "-c", script)
    assert {call["host"] for call in recorded} == {"127.0.0.1:8900"}
    assert all(json.loads(call["body"])["model"].startswith("claude-haiku") for call in recorded)
    assert_each_call_is_a_turn_with_its_parent(recorded)
    assert (folder / "settings.json").read_text() == settings
