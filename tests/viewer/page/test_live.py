from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.recording import Planter, asking, saying, sse, streaming
from tests.viewer.serving import Viewer
from tests.viewer.showcase import ID, KEY, result, use


@pytest.fixture
def run(viewer):
    with Planter(viewer.root) as planted:
        yield planted


class Stream:
    """A reply that the test lets through a part at a time."""

    def __init__(self, run, request, *parts):
        self._run, self._call, self._events = run, run.begin(request), streaming(*parts)
        self._call.answer.begin(200, [("content-type", "text/event-stream")], run.now)
        self.send(2)

    def send(self, count=1):
        self._call.answer.receive(sse(self._events[:count]), self._run.now)
        del self._events[:count]
        self._run.scribe.show(self._call)
        self._run.scribe.writer.flush()

    def finish(self):
        self.send(len(self._events))
        self._run.scribe.finish(self._call, self._run.now + 1)
        self._run.scribe.writer.flush()


def call(run, request, reply):
    run.call(request, reply)
    run.scribe.writer.flush()


def test_a_call_appears_when_sent_and_streams_in_without_half_a_secret(page, viewer):
    page.goto(viewer.url("feedfeedfeed"))
    expect(page.get_by_text("Waiting for the first call")).to_be_visible()
    with Planter(viewer.root, "feedfeedfeed") as run:
        stream = Stream(
            run, asking("Which key?"), f"The key is {KEY[:40]}", f"{KEY[40:]} and", " more."
        )
        panel = page.get_by_role("tabpanel")
        expect(panel).to_contain_text("Waiting for the model")
        stream.send()
        expect(panel).to_contain_text("The key is")
        assert "sk-ant" not in page.content()
        stream.finish()
        expect(panel.locator(".mask")).to_be_visible()
        expect(page.locator(".line.turn.complete")).to_be_visible()


def test_the_newest_turn_is_followed_until_the_reader_reads(page, viewer, run):
    call(run, asking("One"), saying("First"))
    page.goto(viewer.url(run.id))
    expect(page.locator(".panel")).to_have_attribute("data-turn", "1")
    call(run, asking("One", "First", "Two"), saying("Second"))
    page.get_by_role("tabpanel").get_by_text("Second").click()
    call(run, asking("One", "First", "Two", "Second", "Three"), saying("Third"))
    expect(page.locator(".line.turn")).to_have_count(3)
    expect(page.locator(".panel")).to_have_attribute("data-turn", "2")
    page.get_by_role("button", name="Follow").click()
    expect(page.locator(".panel")).to_have_attribute("data-turn", "3")


def test_reading_position_and_selection_outlast_the_stream_and_its_end(page, viewer, run):
    start = "".join(f"Paragraph number{n} here.\n\n" for n in range(600))
    stream = Stream(run, asking("Write"), f"{start}The last grows ", "and grows. ", "The end.")
    stream.send()
    page.goto(viewer.url(f"{run.id}/1"))
    panel = page.get_by_role("tabpanel")
    panel.get_by_text("number40 here").scroll_into_view_if_needed()
    panel.get_by_text("number40 here").select_text()
    position = panel.evaluate("panel => panel.scrollTop")
    stream.send()
    expect(panel).to_contain_text("grows and")
    stream.finish()
    expect(panel.locator(".typing")).to_have_count(0)
    assert page.evaluate("String(getSelection())") == "Paragraph number40 here."
    assert panel.evaluate("panel => panel.scrollTop") == position > 0


def test_a_result_joins_its_call_when_it_comes(page, viewer, run):
    reply = saying(use("t1", "Read", file_path="a.txt"))
    call(run, asking("Read"), reply)
    page.goto(viewer.url(f"{run.id}/1"))
    expect(page.locator(".call")).to_be_visible()
    call(run, asking("Read", reply["content"], [result("t1", "The contents")]), saying("Fine"))
    expect(page.locator(".call")).to_contain_text("The contents")


def test_the_page_reconnects_and_catches_up(page, viewer, run):
    call(run, asking("One"), saying("First"))
    page.goto(viewer.url(run.id))
    expect(page.locator(".panel")).to_have_attribute("data-turn", "1")
    viewer.close()
    expect(page.get_by_text("Reconnecting…")).to_be_visible()
    call(run, asking("One", "First", "Two"), saying("While away"))
    with closing(Viewer(viewer.root, viewer.port)):
        expect(page.get_by_role("tabpanel")).to_contain_text("While away")
        expect(page.get_by_text("Reconnecting…")).to_be_hidden()


def test_a_run_that_begins_elsewhere_is_offered_and_not_forced(page, viewer):
    page.goto(viewer.url(ID))
    expect(page.locator(".panel")).to_have_attribute("data-turn", "8")
    with Planter(viewer.root, client="codex") as run:
        call(run, asking("Elsewhere"), saying("Indeed"))
        offer = page.locator(".toast", has_text="codex is running in project")
        expect(offer).to_be_visible()
        assert ID in page.url
        offer.get_by_role("link").click()
        expect(page.get_by_role("tabpanel")).to_contain_text("Indeed")


@pytest.mark.parametrize("tab", ["conversation", "diff", "context", "raw"])
def test_a_tab_asks_its_question_once_and_without_waiting_for_the_news(page, viewer, tab):
    page.add_init_script("""
      const { send } = WebSocket.prototype;
      window.said = [];
      WebSocket.prototype.send = function (text) {
        said.push(JSON.parse(text)[1] ?? "interest");
        this.addEventListener("message", window.heard ??= () => said.push("answer"));
        send.call(this, text);
      };
    """)
    page.goto(viewer.url(f"{ID}/8/parameters"))
    page.wait_for_function("() => said.includes('answer')")
    page.wait_for_load_state("networkidle")
    page.evaluate(f"said = []; location.hash = location.hash.replace('8/parameters', '2/{tab}')")
    expect(page.locator('.panel[data-turn="2"]')).to_be_attached()
    frames = page.evaluate("said")
    assert frames[frames.index("news") + 1] == tab
    assert frames.count(tab) == 1
