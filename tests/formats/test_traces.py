"""Importing what other recorders wrote: claude-tap's files, and HAR."""

import base64
import codecs
import io
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapd.errors import TapdError
from tapd.formats.imports import source, walking
from tapd.store.history import Store
from tapd.wire import eventstream
from tests.support.formats import NOON, imported, on_disk, records, run, save, stamp, tap_record
from tests.support.recording import Planter, asking, saying, sse, streaming
from tests.support.secrets import KEYS
from tests.support.shared import SAMPLES, needs_shared

ONE_SESSION = ["traces.sqlite3", "trace.jsonl", "export.ctap.json", "export.json"]


@needs_shared
@pytest.mark.parametrize("name", [*ONE_SESSION, "trace-with-events.jsonl"])
def test_each_of_claude_taps_files_gives_its_session(name, tmp_path):
    (folder := tmp_path / "source").mkdir()
    outcome = imported(shutil.copy(SAMPLES / name, folder / "nameless"))
    assert (outcome["turns"], outcome["said"]) == (3, "")
    totals = Store().session("last").row.totals
    assert totals[3:7] == (36, 2710, 1550, 100)
    assert [record["parent"] for record in records()] == [None, 1, 2]
    sent = json.loads((SAMPLES / "trace.jsonl").read_bytes().splitlines()[-1])["request"]["body"]
    body = records()[-1]["request"]["body"]
    assert (body["messages"], body["tools"]) == (sent["messages"], sent["tools"])
    assert len(list(folder.iterdir())) == 1


@needs_shared
def test_one_session_in_four_files_counts_once_and_a_rerun_with_its_ids_counts_too():
    assert imported(SAMPLES)["turns"] == 6
    assert imported(SAMPLES)["turns"] == 0
    assert [record["request"]["body"]["max_tokens"] for record in records()] == [2048] * 6


@needs_shared
@pytest.mark.parametrize("name", ["export.ctap.json", "export.json"])
def test_the_order_of_keys_and_counts_written_as_text_change_nothing(name, tmp_path):
    document = json.loads(
        (SAMPLES / name).read_bytes(),
        parse_int=str,
        object_pairs_hook=lambda each: dict(each[::-1]),
    )
    (path := tmp_path / name).write_text(json.dumps(document))
    assert imported(path)["turns"] == 3
    assert Store().session("last").row.totals[3:7] == (36, 2710, 1550, 100)


def test_other_programs_json_in_a_folder_is_passed_over(tmp_path):
    for number, value in enumerate([{"log": "text"}, {"records": [1]}, [{"timestamp": 1}], 7]):
        save(tmp_path / f"folder/{number}.json", [value])
    save(tmp_path / "folder/t.jsonl", [tap_record(1)])
    outcome = imported(tmp_path / "folder")
    assert (outcome["files"], outcome["said"]) == (1, "")


def test_a_source_that_has_grown_goes_on_in_its_thread(tmp_path):
    rows = [tap_record(turn) for turn in (1, 2, 3, 4)]
    [session] = imported(save(tmp_path / "t.jsonl", rows[:2]))["sessions"]
    outcome = imported(save(tmp_path / "t.jsonl", rows))
    assert (outcome["turns"], outcome["known"], outcome["sessions"]) == (2, 2, [session])
    assert [(r["thread"], r["parent"]) for r in records()] == [("main", n) for n in (None, 1, 2, 3)]
    assert [hit["turn"] for hit in json.loads(run("search", "question 1", "--json").stdout)] == [1]


def test_calls_that_are_no_turns_are_not_stored_again_and_a_warm_up_gives_its_context(
    tmp_path, home
):
    first, second = ({"role": "user", "content": text} for text in ("set up", "go"))
    warm_up = tap_record(1, {"generate": False, "input": [first]}, {"id": "r1", "output": []})
    turn = tap_record(2, {"previous_response_id": "r1", "input": [second]}, {"id": "r2"})
    count = tap_record(3)
    for record in (warm_up, turn):
        record["request"]["path"] = "/v1/responses"
    count["request"]["path"] += "/count_tokens"
    path = save(tmp_path / "t.jsonl", [warm_up, turn, count, warm_up])
    assert imported(path)["turns"] == 1
    assert records()[0]["context"]["input"] == [first, second]
    [segment] = home.glob("sessions/*")
    stored = segment.read_bytes()
    assert (imported(path)["known"], segment.read_bytes()) == (1, stored)


def test_joined_files_are_sessions_of_their_own_and_repeats_count_once(tmp_path):
    one, two = [tap_record(1), tap_record(2)], [tap_record(1, at=500)]
    outcome = imported(save(tmp_path / "t.jsonl", one + two + one))
    assert (outcome["turns"], outcome["known"], len(outcome["sessions"])) == (3, 2, 2)


def test_a_call_that_two_proxies_saw_counts_once_but_not_one_with_only_its_id(tmp_path):
    reply = saying("answer 1")
    with Planter(started=NOON + 9.2) as planted:
        planted.call(asking("question 1"), reply)
    rows = [tap_record(1, reply=reply), tap_record(2, reply=reply), tap_record(3, reply=reply)]
    outcome = imported(save(tmp_path / "t.jsonl", rows))
    assert (outcome["turns"], outcome["known"]) == (2, 1)


def test_secrets_are_masked_also_the_half_that_claude_tap_kept(tmp_path, home):
    key, google, token = KEYS["anthropic-key"], KEYS["google-key"], KEYS["github-token"]
    record = tap_record(1, asking(f"use {token}"), saying(f"using {token}"))
    record["request"]["headers"] = {"x-api-key": f"{key[:12]}...", "x-goog-api-key": google}
    record["request"]["path"] += f"?key={google}"
    record["upstream_base_url"] = "https://ada:hunter2hunter2@llm.example"
    imported(save(tmp_path / "t.jsonl", [record]))
    kept = on_disk(home)
    assert not [each for each in (key[:12], google, token[4:], "hunter2") if each in kept]
    assert "[masked:github-token:" in kept


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (json.dumps(tap_record(2))[:90], "it is not valid JSON"),
        ("\0\0\0", "it is not valid JSON"),
        ("[1]", "it is not a JSON object"),
        ("{}", "it lacks the field 'request'"),
        (json.dumps(tap_record(2, timestamp="01/02/2027")), "its time is not one like"),
        (json.dumps(tap_record(2, duration_ms=1e300)), "its duration is out of range"),
        (json.dumps(tap_record(2) | {"request": 7}), "a field has the wrong type"),
        ("x" * 5000, "it is longer than"),
    ],
)
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_damaged_line_is_named_and_the_rest_is_imported(
    line, reason, place, tmp_path, monkeypatch
):
    monkeypatch.setattr(source, "MAX_RECORD", 2000)
    lines = [json.dumps(tap_record(1)), json.dumps(tap_record(3))]
    lines.insert(place, line)
    (path := tmp_path / "t.jsonl").write_text("\n".join(lines))
    outcome = imported(path)
    assert (outcome["turns"], outcome["problems"], outcome["exit"]) == (2, 1, 0)
    assert f"{path}, line {place + 1}: {reason}" in outcome["said"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("as_list", [False, True])
def test_a_file_as_windows_saves_it_reads_like_a_clean_one(encoding, as_list, tmp_path):
    rows = [tap_record(1, asking("你好")), tap_record(2)]
    lines = "\n\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    text = json.dumps(rows, indent=2, ensure_ascii=False) if as_list else lines
    (path := tmp_path / "t").write_bytes(codecs.encode(text.replace("\n", "\r\n"), encoding))
    assert imported(path)["said"] == ""
    assert [r["request"]["body"] for r in records()] == [r["request"]["body"] for r in rows]


@pytest.mark.parametrize(
    ("content", "reason"), [(None, "No such file"), ("", "it is empty"), ("a,b", "not a trace")]
)
def test_what_cannot_be_read_fails_the_import_but_not_the_other_files(content, reason, tmp_path):
    if content is not None:
        (tmp_path / "bad").write_text(content)
    outcome = imported(tmp_path / "bad", save(tmp_path / "t.jsonl", [tap_record(1)]))
    assert (outcome["turns"], outcome["exit"]) == (1, 1)
    assert reason in outcome["said"]


def test_the_usual_places_are_offered_and_read_only_when_asked(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_DATA_HOME", "CLOUDTAP_DB", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(TapdError, match="found no history"):
        run("import")
    save(tmp_path / ".claude/projects/p/t.jsonl", [tap_record(1)])
    with pytest.raises(TapdError, match=r"give --yes .*\.claude/projects"):
        run("import")
    assert imported("--yes")["turns"] == 1


def test_a_binary_stream_that_claude_tap_kept_as_text_gives_its_reply(tmp_path):
    events = {
        "contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": "{hé}"}},
        "messageStop": {"stopReason": "end_turn"},
        "metadata": {"usage": {"inputTokens": 3, "outputTokens": 4}},
    }
    frames = (
        eventstream.encode({":event-type": k}, json.dumps(v).encode()) for k, v in events.items()
    )
    record = tap_record(1)
    record["request"]["path"] = "/model/anthropic.claude-haiku-4-5-20251001-v1:0/converse-stream"
    record["response"]["headers"] = {"Content-Type": "application/vnd.amazon.eventstream"}
    record["response"]["body"] = b"".join(frames).decode(errors="replace")
    imported(save(tmp_path / "t.jsonl", [record]))
    [turn] = records()
    assert (turn["reply"]["text"], turn["usage"]["output"]) == ("{hé}", 4)


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 6}},
        {"input_tokens": 9, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 6}},
        {"promptTokenCount": 9, "candidatesTokenCount": 2, "cachedContentTokenCount": 6},
    ],
)
def test_the_json_export_of_another_api_counts_cached_tokens_once(usage, tmp_path):
    entry = {"turn": 1, "timestamp": stamp(0), "model": "gpt-4.1", "messages": []}
    (path := tmp_path / "t.json").write_text(json.dumps([entry | {"response": {"usage": usage}}]))
    imported(path)
    assert list(records()[0]["usage"].values()) == [3, 6, 0, 2, 0]


def har_entry(url, request, content, at=0, **fields):
    return {
        "startedDateTime": stamp(at),
        "time": 1500.5,
        "request": {"method": "POST", "url": url, "postData": {"text": json.dumps(request)}},
        "response": {"status": 200, "content": content},
    } | fields


def har(*entries):
    return json.dumps({"log": {"pages": [{"title": "entries"}], "entries": entries}}, indent=1)


def test_only_the_model_calls_of_a_har_are_taken(tmp_path):
    stream = base64.b64encode(sse(streaming("he", "llo"))).decode()
    content = {"mimeType": "text/event-stream", "text": stream, "encoding": "base64"}
    events = [
        {"type": "response.create", "model": "gpt-4.1", "input": "hi"},
        {"type": "response.completed", "response": {"id": "r", "status": "completed"}},
    ]
    messages = [
        {"type": way, "time": NOON + 5 + n, "data": json.dumps(event)}
        for n, (way, event) in enumerate(zip(["send", "receive"] * 2, events * 2, strict=True))
    ]
    (path := tmp_path / "a.har").write_text(
        har(
            har_entry("https://chat.example/api/messages", {"to": "bob"}, {"text": "{}"}),
            har_entry("https://cdn.example/app.js", None, {}),
            har_entry("https://api.anthropic.com/v1/messages", asking("hi"), content),
            har_entry("wss://api.openai.com/v1/responses", None, {}, _webSocketMessages=messages),
        )
    )
    assert (imported(path)["turns"], imported(path)["turns"]) == (3, 0)
    assert [(r["transport"], r["state"], r["reply"]["text"]) for r in records()] == [
        ("http", "complete", "hello"),
        *[("websocket", "complete", "")] * 2,
    ]


def test_a_har_that_is_cut_gives_what_came_before(tmp_path):
    content = {"text": json.dumps(saying("ok"))}
    entries = [har_entry("https://h/v1/messages", asking("hi"), content, at) for at in (0, 9, 18)]
    entries[1]["startedDateTime"] = "yesterday"
    (path := tmp_path / "a.har").write_text(har(*entries)[:-200])
    outcome = imported(path)
    assert outcome["turns"] == 1
    assert "record 2: its time" in outcome["said"]
    assert "stops short at byte" in outcome["said"]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


@given(VALUES, st.lists(VALUES), st.integers(1, 40), st.sampled_from([None, 2]), st.booleans())
def test_a_walk_gives_the_same_items_wherever_its_reads_end(before, items, step, indent, escaped):
    text = json.dumps({"a": before, "b": {"items": items}}, indent=indent, ensure_ascii=escaped)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(walking, "_STEP", step)
        walker = walking.Walker(io.BytesIO(text.encode()))
    assert walker.enter("b", "items")
    assert list(map(json.loads, walker.items())) == items
