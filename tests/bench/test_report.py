from fractions import Fraction

import orjson
import pytest

from tapd.bench.report import Figure, Target, as_markdown, publish, rounded

PEERS = ("slow", "fast")


def latency(ours):
    values = {"tapd": ours, "bare relay": 0.1, "slow": 9.0, "fast": 2.0}
    return Figure("added", "ms", values, Target(Fraction(1, 5), PEERS), "Reverse")


@pytest.mark.parametrize(("ours", "code"), [(0.39, 0), (0.41, 1), (-0.01, 0)])
def test_the_guard_holds_tapd_against_the_better_peer(ours, code):
    assert publish([latency(0.2), latency(ours)]) == code


def test_a_rate_is_held_against_the_highest_rival_or_a_plain_bound():
    values = {"tapd": 60, "slow": 10, "fast": 40}
    assert Figure("rate", "", values, Target(2, PEERS, at_least=True)).met is False
    assert Figure("rate", "", values, Target(50, at_least=True)).met is True
    assert Figure("rate", "", values, Target(50)).met is False


def test_a_target_whose_rivals_did_not_run_is_neither_met_nor_missed():
    assert Figure("added", "ms", {"tapd": 1}, Target(0.5, PEERS)).met is None


def test_the_table_gives_each_figure_its_ratio_and_target():
    assert as_markdown([latency(0.25)]).splitlines() == [
        "### Reverse",
        "",
        "| figure    | tapd | bare relay | slow | fast | ratio | target                   | met |",
        "| --------- | ---- | ---------- | ---- | ---- | ----- | ------------------------ | --- |",
        "| added, ms | 0.25 | 0.10       | 9.00 | 2.00 | 1/8.0 | ≤ 1/5 of the better peer | yes |",
    ]


def test_the_json_keeps_the_values_and_the_verdict(tmp_path):
    publish([latency(0.5)], tmp_path / "new/figures.json")
    [row] = orjson.loads((tmp_path / "new/figures.json").read_bytes())
    assert (row["values"]["tapd"], row["ratio"], row["met"]) == (0.5, 0.25, False)


def test_numbers_keep_about_three_digits():
    values = [0.0523, 1.234, 12.34, 1234.5678, 7]
    assert list(map(rounded, values)) == ["0.052", "1.23", "12.3", "1,235", "7"]
