"""The six real agents, in a namespace whose mock model must see no request."""

import json
import subprocess
import sys

import pytest

from tests.support.launching import TAPD, turns
from tests.support.shared import AGENTS, SHARED, needs_agents

pytestmark = needs_agents


def run_agent(agent, folder, *words):
    """The harness's verdict, and what the agent and tapd printed."""
    command = [sys.executable, SHARED / "agents" / "run", *agent.split(), "--timeout=120"]
    done = subprocess.run(
        [*command, "--keep", folder, "--", *TAPD, *words, "--"], capture_output=True, text=True
    )
    printed = (folder / "stdout").read_text() + (folder / "stderr").read_text()
    return json.loads(done.stdout), printed


def assert_the_mock_saw_nothing(verdict, folder):
    assert (verdict["exit"], verdict["model_requests"]) == (0, 0)
    assert not (folder / "other.jsonl").exists()


@pytest.mark.parametrize(
    ("agent", "mode"),
    [
        *((agent, "forward") for agent in [*AGENTS, "claude --subagent"]),
        *((agent, "reverse") for agent in AGENTS),
    ],
)
def test_a_recorded_agent_replays_to_its_end(agent, mode, tmp_path):
    assert run_agent(agent, tmp_path / "recorded", f"--mode={mode}")[0]["done"]
    count = len(turns())
    verdict, printed = run_agent(agent, tmp_path / "replayed", "replay", "last")
    assert f"tapd replayed {count} of {count} turns" in printed, printed[-4000:]
    assert "DONE" in printed
    assert_the_mock_saw_nothing(verdict, tmp_path / "replayed")


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_an_agent_that_leaves_the_recording_gives_up_at_once(agent, tmp_path):
    run_agent(f"{agent} --turns=3", tmp_path / "recorded")
    verdict, printed = run_agent(f"{agent} --turns=1", tmp_path / "replayed", "replay", "last")
    # Two files are missing. Gemini lists them in its first request; the others find out later.
    assert f":{1 if agent == 'gemini' else 3}, the nearest turn" in printed
    assert verdict["exit"] not in (0, 124)
    assert verdict["model_requests"] == 0


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agents_prompt_is_captured(agent, tmp_path):
    file = tmp_path / "out" / "prompt.md"
    verdict, printed = run_agent(agent, tmp_path / "run", "--export-prompt", file)
    assert "captured" in printed
    assert_the_mock_saw_nothing(verdict, tmp_path / "run")
    prompt = file.read_text()
    assert prompt.startswith(("# System Prompt\n\n", "# Developer Prompt\n\n"))
    assert "MOCK-TASK" in prompt.partition("\n# User Message\n")[2]
    assert "\n# Tools\n\n## " in prompt
    assert "MOCK-TASK" in file.with_name("trace.jsonl").read_text()
