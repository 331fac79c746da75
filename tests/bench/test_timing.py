from functools import partial

from tapd.bench.timing import median_excess, p99, turn_about


def test_every_task_gets_each_item_before_the_next_in_a_changing_order():
    log = []

    def task(name, item):
        log.append((item, name))
        return f"{name}{item}"

    results = turn_about({name: partial(task, name) for name in "abc"}, range(20))
    assert results["b"] == [f"b{item}" for item in range(20)]
    assert [item for item, _ in log] == sorted(item for item, _ in log)
    assert {name for _, name in log[::3]} == set("abc")


def test_the_excess_compares_each_item_with_itself():
    assert median_excess([11, 102, 5000], [10, 100, 1000]) == 2


def test_p99_sees_two_slow_values_in_a_hundred():
    assert p99([1] * 98 + [50] * 2) == 50
