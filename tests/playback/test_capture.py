import json
import signal
import subprocess

import orjson
import pytest

from tapd.playback import answers
from tapd.playback.capture import Capture
from tapd.playback.responder import Question
from tests.support.launching import CLIENT, TAPD, provider, python, tapd
from tests.support.playback import ask, body_of, reply_of
from tests.support.recording import asking
from tests.support.shared import SHARED, needs_shared

GEMINI = {"contents": [{"role": "user", "parts": [{"text": "hi"}]}]}
CALLS = {
    "/v1/messages": asking("hi"),
    "/v1/messages?beta=true": asking("hi", stream=True),
    "/v1/chat/completions": asking("hi", stream=True),
    "/v1/completions": {"model": "m", "prompt": "hi"},
    "/v1/responses": {"model": "m", "input": "hi", "stream": True},
    "/v1beta/models/m:streamGenerateContent?alt=sse": GEMINI,
    "/v1internal:generateContent": {"model": "m", "request": GEMINI},
    "/model/anthropic.claude/invoke-with-response-stream": asking("hi"),
    "/model/m/converse-stream": {"messages": [{"role": "user", "content": [{"text": "hi"}]}]},
}
ASKS = CLIENT + "print(call('https://api.anthropic.com'))"


@pytest.mark.parametrize("path", CALLS)
def test_each_api_is_answered_and_refused_in_its_own_shape(path):
    reply = reply_of(ask(Capture(), CALLS[path], path), path)
    assert (reply.text, reply.stop) == ("captured", "end_turn")
    refusal = answers.refusing(Question("POST", "", path, [], b""), "not today")
    assert refusal.status == 400
    assert "not today" in reply_of(refusal, path).error


@pytest.mark.parametrize(
    ("method", "path", "request_", "field"),
    [
        ("POST", "/v1/messages/count_tokens?beta=true", asking("hi"), "input_tokens"),
        ("POST", "/v1/responses/input_tokens", {"input": "hi"}, "input_tokens"),
        ("POST", "/v1beta/models/m:countTokens", GEMINI, "totalTokens"),
        ("GET", "/v1/models?limit=5", None, "data"),
        ("GET", "/v1/models/gpt-5", None, "id"),
        ("GET", "/v1beta/models", None, "models"),
    ],
)
def test_tokens_are_counted_and_models_listed(method, path, request_, field):
    assert orjson.loads(body_of(ask(Capture(), request_, path, method=method)))[field]


@pytest.mark.parametrize(
    ("flag", "name", "trace"),
    [
        ("--export-prompt", "prompt.md", "trace.jsonl"),
        ("--tap-export-prompt", "v2.md", "v2.trace.jsonl"),
    ],
)
def test_the_prompt_and_its_trace_are_written_and_no_provider_is_called(
    flag, name, trace, tmp_path
):
    with provider() as server:
        script = CLIENT + "print(call(os.environ['ANTHROPIC_BASE_URL'])); sys.exit(3)"
        variables = {"ANTHROPIC_BASE_URL": server.url}
        done = tapd(flag, tmp_path / "new" / name, "--", *python(script), env=variables)
    assert (done.returncode, done.stdout, server.received) == (3, "captured\n", [])
    assert (tmp_path / "new" / name).read_text().startswith("# User Message\n\nhi\n\n# Tools")
    assert json.loads((tmp_path / "new" / trace).read_text())["reply"]["text"] == "captured"


def test_on_stdout_the_prompt_stands_alone(tmp_path):
    done = tapd("--export-prompt", "-", "--", *python(ASKS), cwd=tmp_path)
    assert done.stdout == "# User Message\n\nhi\n\n# Tools\n\n_No tools captured._\n"
    assert done.stderr.startswith("captured\n")
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


def test_the_prompt_is_written_after_an_interrupt(tmp_path):
    script = ASKS + "; import time; time.sleep(60)"
    command = [*TAPD, "--export-prompt", tmp_path / "prompt.md", "--", *python(script)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as running:
        assert running.stdout.readline() == b"captured\n"
        running.send_signal(signal.SIGINT)
    assert "\nhi\n" in (tmp_path / "prompt.md").read_text()


def test_without_a_prompt_it_fails_and_leaves_the_file_as_it_was(tmp_path):
    (file := tmp_path / "prompt.md").write_text("earlier")
    done = tapd("--export-prompt", file, "--", "true")
    assert (done.returncode, file.read_text()) == (1, "earlier")
    assert "prompt" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("words", "cause"), [([".", "--", "true"], "folder"), (["-", "--", "cursor-agent"], "cursor")]
)
def test_what_cannot_work_is_refused_before_the_command_runs(words, cause):
    done = tapd("--export-prompt", *words)
    assert done.returncode == 1
    assert cause in done.stderr


@needs_shared
def test_the_layout_is_claude_taps():
    samples = SHARED / "claude-tap-samples"
    script = f"""
import json, urllib.request
for line in open({str(samples / "trace.jsonl")!r}):
    body = json.dumps(json.loads(line)["request"]["body"]).encode()
    urllib.request.urlopen("https://api.anthropic.com/v1/messages", body).read()
"""
    done = tapd("--export-prompt", "-", "--", *python(script))
    assert done.stdout == (samples / "export.prompt.md").read_text()


def test_a_proxy_with_no_command_writes_the_prompt_when_it_is_interrupted(tmp_path):
    command = [*TAPD, "--tap-no-launch", "--tap-export-prompt", str(tmp_path / "prompt.md")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
        address = proxy.stdout.readline().strip().partition("=")[2]
        said = subprocess.check_output(python(f"{CLIENT}print(call({address!r}))"))
        proxy.send_signal(signal.SIGINT)
    assert (said, proxy.returncode) == (b"captured\n", 0)
    assert "# User Message\n\nhi" in (tmp_path / "prompt.md").read_text()
    assert (tmp_path / "trace.jsonl").exists()
