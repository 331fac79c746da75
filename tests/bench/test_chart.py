import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from tapd.bench.report import Figure, Target, as_json

CHART = Path(__file__).parents[2] / "bench/chart.py"


def test_bars_are_drawn_to_scale_for_the_chosen_group(tmp_path):
    target = Target(0.5, ("a <peer>",))
    figures = [
        Figure("added", "ms", {"tapd": 1, "a <peer>": 4}, target, "Forward mode"),
        Figure("added", "ms", {"tapd": 1, "a <peer>": 9}, target, "Reverse mode"),
    ]
    (tmp_path / "figures.json").write_bytes(as_json(figures))
    drawn = subprocess.check_output([sys.executable, CHART, tmp_path / "figures.json"])
    [panel] = ElementTree.fromstring(drawn).findall("{*}g")
    ours, theirs = (float(bar.get("width")) for bar in panel.findall("{*}rect"))
    assert theirs == 4 * ours
    labels = [text.text for text in panel.findall("{*}text")]
    assert labels == ["added, ms", "tapd", "1", "a <peer>", "4"]
