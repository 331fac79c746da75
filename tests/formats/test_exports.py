import json
import re
from xml.etree import ElementTree

import duckdb
import pytest

from tapd.errors import TapdError
from tapd.formats.exports import format_for
from tapd.store.history import Store
from tests.support.agents import APIS, Agent
from tests.support.formats import NOON, exported, imported, records, run, tool_use
from tests.support.recording import MODEL, Planter, asking, saying, streaming
from tests.support.shared import SAMPLES, needs_shared

TRACE = {
    "cache_hit": False,
    "rules": ["short"],
    "features": {"language": "python"},
    "validation": "failed: 'private words' is not a number",
    "stages": [
        {"name": "policies", "ms": 1},
        {"name": "upstream", "ms": 40},
        {"name": "translate", "ms": 3},
        {"name": "upstream", "ms": 56},
    ],
}


@pytest.mark.parametrize(
    ("file_name", "name"),
    {
        "run.HTM": "html",
        "prompt.md": "prompt-md",
        "claude.system.markdown": "prompt-md",
        "myprompt.md": "markdown",
        "a.json": "json",
        "a.har": "har",
        "a.svg": "flame",
        "anything": "jsonl",
    }.items(),
)
def test_a_files_name_chooses_the_format(file_name, name):
    assert format_for(file_name) == name


@needs_shared
def test_the_prompt_and_the_json_are_those_of_claude_tap():
    imported(SAMPLES / "trace.jsonl")
    theirs = (SAMPLES / "export.prompt.md").read_text()
    assert exported("prompt-md", "last").decode().rstrip("\n") == theirs.rstrip("\n")
    listed = json.loads((SAMPLES / "export.json").read_bytes())
    for ours, entry in zip(json.loads(exported("json")), listed, strict=True):
        assert ours | entry == ours | {"timestamp": entry["timestamp"]}


@pytest.mark.parametrize("api", APIS)
def test_the_prompt_is_that_of_the_earliest_request_with_the_most(api):
    with Agent(api) as agent:
        tools, agent.tools = agent.tools, {"Read": "A side call's."}
        agent.answer()
        agent.history, agent.tools = [("user", "# Task\nFix it.")], tools
        agent.step()
        agent.answer()
    text = re.sub("x-anthropic-billing-header.*\n\n", "", exported("prompt-md", "last").decode())
    assert text.startswith(
        "# System Prompt\n\nYou are a careful engineer.\n\n# User Message\n\n## Task\nFix it.\n\n"
        '# Tools\n\n## Bash\n\nRuns a command.\n\n```json\n{\n  "type": "object",'
    )


def test_a_developer_prompt_has_its_own_section():
    items = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "hi"}]
    with Planter() as planted:
        planted.call({"instructions": "You code.", "input": items}, {}, path="/v1/responses")
    assert exported("prompt-md", "last").decode() == (
        "# System Prompt\n\nYou code.\n\n# Developer Prompt\n\nBe brief.\n\n"
        "# User Message\n\nhi\n\n# Tools\n\n_No tools captured._\n"
    )


@pytest.mark.parametrize("api", APIS)
def test_json_has_one_shape_for_every_api(api):
    with Agent(api) as agent:
        agent.step()
        agent.answer("All done.")
    last = json.loads(exported("json"))[-1]
    kinds = [message["content"][0]["type"] for message in last["messages"][1:]]
    assert kinds == ["tool_use", "tool_result"]
    assert last["response"]["content"][0]["text"] == "All done."
    assert last["response"]["usage"]["cache_read_input_tokens"] == 2048
    assert [tool["name"] for tool in last["tools"]] == ["Read", "Bash"]


def test_markdown_shows_each_text_once_and_as_text():
    hostile = "```\n<script>alert(1)</script>\n![x](http://h/x)"
    with Planter() as planted:
        planted.call(asking(hostile), saying("first", tool_use("t", "a`b")))
        planted.call(asking(hostile, "first", "more"), saying("second"))
    text = exported("markdown").decode()
    assert re.findall("^## .*", text, re.MULTILINE) == ["## Summary", "## Turn 1", "## Turn 2"]
    assert text.count("<script>") == 1
    assert f"\n````text\n{hostile}\n````\n" in text
    assert "`` a`b ``" in text
    assert "20 input, 0 cache read, 0 cache write, 10 output" in text


def test_har_has_the_bodies_decoded_and_timings_that_add_up():
    with Planter(started=NOON) as planted:
        how = {"path": "/v1/messages?beta=true", "reply_headers": {"Content-Encoding": "gzip"}}
        planted.call(asking("hi"), streaming("a", "b"), **how)
    log = json.loads(exported("har"))["log"]
    [entry] = log["entries"]
    request, response = entry["request"], entry["response"]
    assert log["version"] == "1.2"
    assert request["url"] == "https://api.anthropic.com/v1/messages?beta=true"
    assert request["queryString"] == [{"name": "beta", "value": "true"}]
    assert json.loads(request["postData"]["text"]) == asking("hi")
    assert response["content"]["text"].encode() == Store().turn("last:1").response.body
    assert [header["name"] for header in response["headers"]] == ["content-type"]
    assert (entry["time"], entry["timings"]) == (1000, {"send": 0, "wait": 400, "receive": 600})


@pytest.fixture
def mixed():
    with Planter(started=NOON, user="ada", host="box") as planted:
        reply = saying("private words", cache_read_input_tokens=90)
        planted.call(asking("private words", system="private words"), reply, trace=TRACE)
        error = {"error": {"type": "rate_limit_error", "message": "private words"}}
        planted.call(asking("again"), error, status=429)
        planted.call(asking("again"), b"private: words", status=502)
    return planted.id


def test_a_trace_loads_into_duckdb_as_it_is(mixed, tmp_path):
    run("export", "--all", "--format", "trace", "-o", path := tmp_path / "calls.jsonl")
    rows = duckdb.sql(f"""
        SELECT requestId, timestamp, inputTokens, cacheReadTokens, latencyMs, statusCode,
            errorType, strategyMatched, astFeatures.language, stageMs.upstream, "user", host
        FROM read_json('{path}')""").fetchall()
    assert rows[0] == (
        *(f"{mixed}:1", NOON * 1000, 10, 90, 1000, 200),
        *(None, ["short"], "python", 96, "ada", "box"),
    )
    assert [row[6] for row in rows[1:]] == ["rate_limit_error", "http_502"]


@pytest.mark.parametrize("name", ["trace", "otlp"])
def test_what_is_for_teams_has_content_only_when_asked(name, mixed):
    assert b"private" not in exported(name)
    assert b"private words" in exported(name, mixed, "--content")


def test_spans_follow_the_genai_conventions(mixed):
    [batch] = records("otlp")
    root, first, failed, _ = batch["resourceSpans"][0]["scopeSpans"][0]["spans"]
    values = {each["key"]: each["value"] for each in first["attributes"]}
    assert (first["name"], first["kind"]) == (f"chat {MODEL}", 3)
    assert (first["traceId"], first["parentSpanId"]) == (root["traceId"], root["spanId"])
    assert int(first["endTimeUnixNano"]) == (NOON + 1) * 10**9
    assert values["gen_ai.provider.name"] == {"stringValue": "anthropic"}
    assert values["gen_ai.usage.input_tokens"] == {"intValue": "100"}
    assert failed["status"] == {"code": 2, "message": "rate_limit_error"}


def frames():
    svg = ElementTree.fromstring(exported("flame"))
    return [(g[0].text, float(g[1].get("width"))) for g in svg.iterfind("{*}g")]


def test_a_flame_graph_shows_the_gateways_stages_to_scale():
    with Planter() as planted:
        planted.call(asking("hi"), saying("ok"), trace=TRACE)
    assert frames()[3:] == [
        ("policies 1ms, 1%, 1 time", 11.8),
        ("upstream 96ms, 96%, 1 time", 1132.8),
        ("translate 3ms, 3%, 1 time", 35.4),
        ("all 4ms, 100%, 1 time", 1180),
        ("policies 1ms, 25%, 1 time", 295),
        ("translate 3ms, 75%, 1 time", 885),
    ]


def test_a_stage_too_short_to_see_is_still_well_formed():
    stages = [{"name": "cache", "ms": 0.01}, {"name": "upstream", "ms": 900}]
    with Planter() as planted:
        planted.call(asking("hi"), saying("ok"), trace={"stages": stages})
    assert ("cache 0.0ms, <1%, 1 time", 0) in frames()


def test_a_flame_graph_of_an_agent_shows_its_tools_as_text():
    with Agent() as agent:
        agent.step("<script>\x01")
        agent.answer()
    titles = [title for title, _ in frames()]
    assert "<script>? 1.0s, 33%, 1 time" in titles
    assert "streaming 1.0s, 33%, 2 times" in titles


def test_a_failed_export_leaves_the_old_file_and_no_other(tmp_path):
    with Planter() as planted:
        planted.call(b"not a prompt", b"")
    (folder := tmp_path / "out").mkdir()
    (path := folder / "prompt.md").write_text("old")
    with pytest.raises(TapdError, match="no request in the session has a prompt"):
        run("export", "last", "-o", path)
    assert [(each, each.read_text()) for each in folder.iterdir()] == [(path, "old")]


def test_a_file_keeps_its_mode_and_its_links(mixed, tmp_path):
    (path := tmp_path / "real.jsonl").touch(0o600)
    (link := tmp_path / "link.jsonl").symlink_to(path)
    run("export", "last", "-o", link)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (exported(), 0o600)


def test_a_damaged_turn_costs_only_itself_and_is_reported(mixed, home, capsysbinary):
    from tapd.cli import tapd

    at = Store().turn("last:2").row.response_at
    with (home / f"sessions/{mixed}.seg").open("r+b") as segment:
        segment.seek(at + 20)
        segment.write(b"damage")
    with pytest.raises(TapdError, match=f"damage cost 1 turn, first {mixed}:2"):
        tapd.main(["export", "last"])
    lines = capsysbinary.readouterr().out.splitlines()
    assert [json.loads(line)["turn"] for line in lines] == [1, 3]


def test_html_is_the_viewers_page(mixed, tmp_path):
    run("export", mixed[:4], "-o", path := tmp_path / "new/run.html")
    assert path.read_text().lower().startswith("<!doctype html>")


@pytest.mark.parametrize(
    "words",
    [[], ["last", "--all"], ["--all", "-o", "a.html"], ["last", "-f", "har", "--endpoint", "u"]],
)
def test_options_that_contradict_are_refused(words, mixed):
    assert run("export", *words).exit_code == 2
