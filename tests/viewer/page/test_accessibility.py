from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.viewer.showcase import ID

AXE = Path(__file__).parents[3] / "node_modules/axe-core/axe.min.js"
SERIOUS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
  .filter(({impact}) => impact === "serious" || impact === "critical")
  .map(({id, nodes}) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)"""
SCREENS = {
    "": ".sessions",
    "?q=pruning": ".hits",
    f"{ID}/1/new": ".thinking",
    f"{ID}/5/new?side=findings": ".findings h2",
    f"{ID}/6/conversation": ".token-comment",
    f"{ID}/7/diff": ".callout",
    f"{ID}/4/context": ".tile",
    f"{ID}/8/system": ".cache-mark",
    f"{ID}/8/tools?at=0.0": ".tool-row",
    f"{ID}/2/headers": ".literal",
    f"{ID}/8/raw": ".json",
    f"{ID}/8/events": ".event",
}


@pytest.mark.skipif(not AXE.exists(), reason="axe-core is missing: scripts/setup-page installs it")
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious_on_any_screen(page, viewer, theme):
    page.emulate_media(color_scheme=theme)
    page.goto(viewer.url())
    page.evaluate(AXE.read_text())
    found = []
    for place, ready in SCREENS.items():
        page.goto(viewer.url(place))
        expect(page.locator(ready).first).to_be_visible()
        expect(page.locator("[aria-busy]")).to_have_count(0)
        found += page.evaluate(SERIOUS)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next turn")
    found += page.evaluate(SERIOUS)
    assert not found, "\n".join(found)
