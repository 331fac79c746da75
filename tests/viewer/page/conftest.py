import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tapd.store.history import Store
from tapd_viewer.export import write_html
from tests.viewer import showcase

PATIENCE = 20_000
expect.set_options(timeout=PATIENCE)


# While Playwright runs, its thread can start no other event loop: so not for the whole session.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("there is no chromium on PATH: scripts/setup-page installs it")
    with sync_playwright() as playwright:
        no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[no_names])


@pytest.fixture
def page(browser):
    """Fails the test if the page throws, breaks its policy, or asks anyone but the viewer."""
    faults = []

    def note(request):
        if request.url.startswith("http") and not request.url.startswith("http://127.0.0.1:"):
            faults.append(f"asked for {request.url}")

    permissions = ["clipboard-read", "clipboard-write"]
    size = {"width": 1400, "height": 900}
    with browser.new_context(viewport=size, locale="en-US", permissions=permissions) as context:
        context.on("request", note)
        page = context.new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        yield page
    assert faults == []


@pytest.fixture
def export(store, tmp_path):
    """Writes a session's page, and gives its address."""

    def write(session_id=showcase.ID):
        with closing(Store(store)) as opened, (tmp_path / "session.html").open("wb") as out:
            write_html(opened, opened.session(session_id), out)
        return (tmp_path / "session.html").as_uri()

    return write


@pytest.fixture(params=["served", "exported"])
def visit(request, page, export):
    """Opens a place in a session, once in the viewer and once in an export."""

    def go(place="", session_id=showcase.ID):
        if request.param == "served":
            page.goto(request.getfixturevalue("viewer").url(f"{session_id}/{place}"))
        else:
            page.goto(f"{export(session_id)}#/{session_id}/{place}")
        expect(page.locator(".panel[data-turn]")).to_be_attached()
        return page.get_by_role("tabpanel")

    return go
