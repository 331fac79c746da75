from contextlib import closing

from tapd.insight.following import Follower
from tapd.store.history import Store
from tests.support.agents import Agent
from tests.support.recording import asking


def test_each_call_of_every_session_comes_once_when_it_ends():
    with Agent() as one, Agent() as other, closing(Store()) as store:

        def polled():
            for agent in (one, other):
                agent.scribe.writer.flush()
            return [row.name for row in follower.poll()]

        one.step()
        slow = one.begin(asking("Think hard."))
        one.scribe.writer.flush()
        follower = Follower(store)
        other.step()
        assert polled() == [f"{other.id}:1"]
        assert polled() == []
        one.scribe.finish(slow, one.now, "the client hung up")
        assert polled() == [f"{one.id}:2"]
        assert [row.name for row in Follower(store, backlog=1).poll()] == [f"{other.id}:1"]
