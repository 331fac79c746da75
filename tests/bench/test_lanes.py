import sys
from contextlib import closing

import pytest

from tapd.bench.client import Client, Route
from tapd.bench.contenders import BareRelay, Tapd
from tapd.bench.lanes import DIRECT, open_lanes, record
from tapd.bench.latency import stream_delay_ms
from tapd.bench.provider import Provider
from tapd.bench.workloads import SHAPES, Answer, agent_session, small_calls
from tapd.errors import TapdError
from tapd.store.history import Store


@pytest.mark.parametrize("tls", [False, True])
def test_every_shape_reaches_the_provider_by_every_lane_and_tapd_records_it(tls):
    with open_lanes([Tapd(), BareRelay()], tls=tls) as lanes:
        for lane in lanes:
            for seed, shape in enumerate(SHAPES):
                for call in agent_session(shape, turns=2, size=100_000, seed=seed):
                    assert lane.time(call).reply == b"".join(call.answer.events)
                lane.hang_up()
        assert lanes[1].memory_bytes() > lanes[2].memory_bytes() > 0
    assert [(lane.name, bool(lane.stored_bytes)) for lane in lanes] == [
        (DIRECT, False),
        ("tapd", True),
        ("bare relay", False),
    ]


def test_the_first_event_is_timed_apart_from_the_last():
    [call] = small_calls(1)
    with Provider() as provider, closing(Client(Route(provider.port))) as client:
        provider.answer_with(Answer([b"first", b"last"], gap=0.05))
        timing = client.time(call)
    assert timing.reply == b"firstlast"
    assert timing.first_ms < timing.last_ms


def test_a_stream_is_watched_while_turns_go_by():
    with open_lanes([], tls=False) as [lane]:
        delays = stream_delay_ms([lane], rounds=1, size=200_000)
    assert delays[DIRECT] > 0
    assert lane.calls == 22


def test_a_contender_that_loses_calls_gets_no_figures():
    class Forgetful(BareRelay):
        records = True

        def count_recorded(self, setting):
            return 0

    with (
        pytest.raises(TapdError, match="recorded 0 of 1 calls"),
        open_lanes([Forgetful()], tls=False) as lanes,
    ):
        lanes[1].time(*small_calls(1))


def test_a_contender_that_does_not_start_is_quoted():
    broken = Tapd([sys.executable, "-c", "raise SystemExit('no such option')"])
    with pytest.raises(TapdError, match="tapd did not start listening: no such option"):
        open_lanes([broken], tls=False).__enter__()


def test_a_workload_can_be_recorded_for_other_benchmarks(home):
    record(home, agent_session(turns=5, size=100_000))
    with closing(Store(home)) as store:
        turns = store.session("last").rows()
    assert [turn.parent for turn in turns] == [None, 1, 2, 3, 4]
