import asyncio
from contextlib import closing

import orjson
import psutil
import pytest

from tapd.errors import TapdError
from tapd_viewer.worker import Worker
from tests.viewer.showcase import ID


def workers():
    children = psutil.Process().children()
    return [
        each
        for each in children
        if each.status() != psutil.STATUS_ZOMBIE and "tapd_viewer.worker" in str(each.cmdline())
    ]


def findings(worker, session=ID):
    return orjson.loads(asyncio.run(worker.call("answer", "findings", {"session": session})))


def test_a_worker_lives_from_its_first_question_until_it_is_closed(store):
    with closing(Worker(store)) as worker:
        worker.tidy()
        assert workers() == []
        with pytest.raises(TapdError, match="no session 'ffff'"):
            findings(worker, "ffff")
        assert len(findings(worker)["misses"]) == len(workers()) == 1
    assert workers() == []


def test_a_worker_that_has_died_is_replaced(store):
    with closing(Worker(store)) as worker:
        before = findings(worker)
        [process] = workers()
        process.kill()
        process.wait()
        assert findings(worker) == before
