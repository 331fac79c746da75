import subprocess
import sys

import orjson


def test_bench_gives_every_figure_and_leaves_the_users_store_alone(home):
    command = [sys.executable, "-m", "tapd", "bench", "--quick", "--json", "--mode=reverse"]
    figures = {row["name"]: row for row in orjson.loads(subprocess.check_output(command))}
    assert set(figures["added to the first event, claude turn"]["values"]) == {"tapd", "bare relay"}
    assert len(figures) == 8
    for name in ("CPU per agent turn", "stored", "memory", "from the command to the agent's start"):
        assert figures[name]["values"]["tapd"] > 0
    assert not home.exists()
