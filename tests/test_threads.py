import os
import threading

import pytest

from stdnet_d2.threads import ordered_map, read_ahead, trailing, usable_cores


def failing_after(items):
    yield from items
    raise ValueError("damaged")


def test_results_keep_their_order_when_later_work_ends_first():
    second_done = threading.Event()

    def work(number):
        assert number or second_done.wait(10)
        second_done.set()
        return -number

    assert list(ordered_map(work, range(9), threads=2)) == [-n for n in range(9)]


@pytest.mark.parametrize("through", [read_ahead, lambda items: ordered_map(lambda x: x, items, 3)])
def test_what_came_before_a_fault_is_not_lost(through):
    seen = []
    with pytest.raises(ValueError, match="damaged"):
        seen.extend(through(failing_after([1, None, 0, 4])))
    assert seen == [1, None, 0, 4]


def test_reading_ahead_is_bounded_and_its_thread_ends():
    source, may_go_on = iter(range(100)), threading.Event()

    def slow(number):
        assert not number or may_go_on.wait(60)
        return threading.current_thread()

    ahead = read_ahead(map(slow, source), depth=2)
    reader = next(ahead)
    ahead.close()  # which must not wait for the reader
    may_go_on.set()
    reader.join(60)
    assert next(source) <= 3 and not reader.is_alive()


def test_trailing_work_is_done_in_order_and_its_fault_is_raised():
    done = []
    with pytest.raises(ZeroDivisionError), trailing(lambda n: done.append(6 // n)) as submit:
        for number in 1, 2, 3, 0:
            submit(number)
    assert done == [6, 3, 2]


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000\n"}, 16),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "9900000 100000\n"}, 16),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_cores_follow_a_containers_quota(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores
