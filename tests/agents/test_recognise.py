from pathlib import Path

import pytest

from tapd.agents.recognise import invocation
from tapd.agents.table import AGENTS
from tapd.errors import TapdError


def understand(line, client=None):
    return invocation(line.split(), client, {}, Path("/"))


@pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)
def test_every_agent_is_known_by_its_command_or_its_package(agent):
    spelled = agent.packages[0] if agent.name == "kimi-code" else f"/opt/bin/{agent.commands[0]}"
    assert understand(f"npx {spelled}").agent is agent


@pytest.mark.parametrize(
    ("line", "name", "arguments"),
    [
        ("claude -p hi", "claude", ["-p", "hi"]),
        ("--model X", "claude", ["--model", "X"]),
        ("npx -y @openai/codex@latest exec", "codex", ["exec"]),
        ("node /x/node_modules/@google/gemini-cli/dist/index.js -p", "gemini", ["-p"]),
        ("/home/me/.local/share/claude/versions/2.1.0 -c", "claude", ["-c"]),
        ("env A=1 nice -n 5 opencode run", "opencode", ["run"]),
        ("uvx --from aider-chat==1.0 aider --yes", "aider", ["--yes"]),
        ("python3.12 -m aider", "aider", []),
        ("python agent.py claude", "", ["claude"]),
        ("grep codex notes", "", ["codex", "notes"]),
    ],
)
def test_an_agent_is_found_behind_launchers_and_paths(line, name, arguments):
    call = understand(line)
    assert (call.agent.name, call.arguments) == (name, arguments)


def test_two_agents_with_one_command_are_told_apart_by_where_it_is_installed(tmp_path):
    (folder := tmp_path / "node_modules/@moonshot-ai/kimi-code").mkdir(parents=True)
    (folder / "main.mjs").touch(0o755)
    (tmp_path / "kimi").symlink_to(folder / "main.mjs")
    for path, name in (tmp_path, "kimi-code"), (folder, "kimi"):
        assert invocation(["kimi"], None, {"PATH": str(path)}, tmp_path).agent.name == name


def test_a_named_client_outranks_the_command_and_supplies_a_missing_one():
    assert understand("./wrapper.sh", "codex").agent.name == "codex"
    assert understand("--yolo", "qoder").command == ["qodercli", "--yolo"]


def test_an_unknown_client_is_told_the_choices():
    with pytest.raises(TapdError, match="unknown client 'clod': choose from claude, codex"):
        understand("", "clod")
