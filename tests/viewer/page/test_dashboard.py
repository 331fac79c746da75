import time
from contextlib import closing

from playwright.sync_api import expect

from tapd.store import home as store_home
from tapd_viewer import access
from tests.support.recording import Planter, asking, saying
from tests.viewer.serving import Viewer
from tests.viewer.showcase import ID


def test_running_sessions_come_first_and_filters_narrow_the_totals_too(page, viewer):
    with Planter(viewer.root, started=time.time() - 3 * 86400, client="codex") as running:
        running.call(asking("An old task"), saying("On it", input_tokens=1_000_000))
        running.scribe.writer.flush()
        page.goto(viewer.url())
        expect(page.locator(".opener")).to_have_text(["An old task", "Fix the pruning bug."])
    expect(page.locator(".opener")).to_have_text(["Fix the pruning bug.", "An old task"])
    expect(page.locator(f"[data-session='{ID}'] .errors")).to_have_text("1")
    expect(page.locator(".column:has(i)")).to_have_count(2)
    page.get_by_label("Agent").select_option("codex")
    expect(page.locator(".opener")).to_have_text(["An old task"])
    expect(page.locator(".figure", has_text="Cost")).to_contain_text("$6.00")
    page.get_by_label("Period").select_option("Today")
    expect(page.get_by_text("No session passes these filters")).to_be_visible()


def test_a_search_of_all_history_leads_to_the_words(page, viewer):
    page.goto(viewer.url())
    expect(page.locator(".opener")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("中文")
    expect(page.locator(".hits mark")).to_have_text("中文")
    for key in ("Enter", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".panel[data-turn='6'] mark")).to_have_text("中文")


def test_a_session_is_exported_and_deleted(page, viewer):
    page.goto(viewer.url())
    for form, ending, start in [("HTML", "html", b"<!doctype"), ("HAR", "har", b'{"log"')]:
        page.get_by_role("button", name="Export").click()
        with page.expect_download() as saved:
            page.get_by_role("menuitem", name=form).click()
        assert saved.value.suggested_filename == f"tapd-{ID}.{ending}"
        assert saved.value.path().read_bytes().startswith(start)
    for key in ("j", "x", "Delete"):
        page.keyboard.press(key)
    assert store_home.stored_sessions(viewer.root) == [ID]
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Nothing is recorded yet")).to_be_visible()
    assert store_home.stored_sessions(viewer.root) == []


def test_without_the_token_the_page_says_how_to_get_it_and_a_ticket_lets_in(page, home):
    with closing(Viewer(home)) as viewer:
        page.goto(f"http://127.0.0.1:{viewer.port}/")
        expect(page.get_by_text("This address lacks the viewer's token")).to_be_visible()
        page.goto(access.address(viewer.port, None, ticket=access.issue_ticket(home)))
        expect(page.get_by_text("Nothing is recorded yet")).to_be_visible()
        assert page.url.endswith(f"#/?token={viewer.token}")
