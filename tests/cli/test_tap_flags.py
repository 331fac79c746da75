import sys

import pytest

from tapd.cli.tap_flags import translate
from tapd.errors import TapdError

CASES = {
    "-- --model X -p hello": "-- --model X -p hello",
    "ls --json": "ls --json",
    "-- claude --tap-port 1": "-- claude --tap-port 1",
    "--tap-client codex": "--client=codex --",
    "--tap-client codex -- exec hi": "--client=codex -- codex exec hi",
    "--tap-client=qoder status": "--client=qoder -- qodercli status",
    "--tap-client codex -- codex exec": "--client=codex -- codex exec",
    "--tap-client codex -- env": "--client=codex -- codex env",
    "--model X --tap-no-live -p hi": "--no-viewer -- --model X -p hi",
    "--tap-no-open -- mcp list": "--no-open -- claude mcp list",
    "--tap-no-open -- install": "--no-open -- claude install",
    "--tap-no-open -- sh agent.sh": "--no-open -- sh agent.sh",
    "--tap-live -p -- -x": "-- -p -- -x",
    "--tap-max-traces 5 --tap-output-dir d --tap-allow-path /a": "--keep-sessions=5 --",
    "--tap-export-prompt - --no-viewer": "--export-prompt=- --no-viewer --",
    "--tap-proxy-mode reverse --tap-target http://x": "--mode=reverse --target=http://x --",
    "--tap-no-launch --tap-port 80": "proxy --port=80 --client=claude --mode=reverse",
    "--tap-no-launch --tap-client pi": "proxy --client=pi",
    "dashboard --tap-live-port 9 --tap-no-open": "view --port=9 --no-open",
    "dashboard stop": "view --stop",
    "trust-ca": "ca trust",
}


@pytest.mark.parametrize(("theirs", "ours"), CASES.items())
def test_a_command_line_of_claude_taps_means_the_same_here(theirs, ours):
    assert translate(theirs.split()) == ours.split()


def test_a_programs_path_is_run_as_an_editors_process_wrapper_expects():
    assert translate([sys.executable, "--help"]) == ["--", sys.executable, "--help"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["--tap-port"], "needs a value"), (["--tap-codexapp-cdp-capture"], "not a flag")],
)
def test_a_bad_flag_is_named(words, cause):
    with pytest.raises(TapdError, match=f"{words[0]}.*{cause}"):
        translate(words)
