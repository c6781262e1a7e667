import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest

from stdnet_d2.inference.shared_batches import SharedBatches


def submit_to_a_busy_network(run, frames, most):
    """The frames' futures, and the sizes of the batches. Two calls hold up all the others."""
    free, sizes = Event(), []

    def held_up(batch):
        sizes.append(len(batch))
        assert free.wait(30)
        return run(batch)

    shared = SharedBatches(held_up)
    with ThreadPoolExecutor(len(frames)) as pool:
        futures = [pool.submit(shared, frame, most) for frame in frames]
        end = time.monotonic() + 20
        while len(sizes) + len(shared._waiting) < len(frames) and time.monotonic() < end:
            time.sleep(0.005)
        free.set()
    return futures, sorted(sizes), shared


def test_waiting_frames_go_together_up_to_a_limit_and_each_gets_its_own_result():
    frames = [np.full(3, n) for n in range(9)]
    futures, sizes, _ = submit_to_a_busy_network(np.negative, frames, most=4)
    assert sizes == [1, 1, 3, 4]
    np.testing.assert_array_equal([future.result() for future in futures], np.negative(frames))


def test_a_fault_reaches_every_frame_of_its_batch_and_no_later_one():
    def run(batch):
        if len(batch) > 1:
            raise MemoryError
        return batch + 1

    futures, sizes, shared = submit_to_a_busy_network(run, [np.zeros(1)] * 5, most=8)
    assert sizes == [1, 1, 3]
    failed = [future for future in futures if future.exception()]
    assert len(failed) == 3
    with pytest.raises(MemoryError):
        failed[0].result()
    assert shared(np.zeros(1), 8) == 1
