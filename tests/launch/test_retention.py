import random
import time

import pytest

from tapd.launch.retention import apply_retention
from tests.support.answers import prices  # noqa: F401
from tests.support.recording import Planter, asking, saying


@pytest.mark.parametrize(
    ("setting", "kept"),
    [
        ("keep_days = 30", 2),
        ("keep_days = 2", 1),
        ("keep_days = 0", 3),
        ("keep_megabytes = 1", 2),
        ("keep_megabytes = 2", 3),
        ("keep_megabytes = 1\nkeep_days = 2", 1),
    ],
)
def test_the_oldest_sessions_go_until_every_limit_holds(home, setting, kept):
    ids = []
    for days in (1, 10, 100):
        noise = random.Random(days).randbytes(400_000).hex()
        with Planter(started=time.time() - days * 86400) as planted:
            planted.call(asking("hi", metadata={"noise": noise}), saying("hello"))
        ids.append(planted.id)
    (home / "config.toml").write_text(f"[retention]\n{setting}")
    assert apply_retention(home, None) == 3 - kept
    assert {path.stem for path in home.glob("sessions/*.seg")} == set(ids[:kept])
