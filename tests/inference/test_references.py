import numpy as np
import pytest

from stdnet_d2.inference.references import ReferenceSampler


def test_progressive_sampling_draws_once_from_each_doubling_segment():
    rng = np.random.default_rng(0)
    drawn = np.array([ReferenceSampler().offsets(rng) for _ in range(500)])
    assert drawn[:, 1::2].min(0).tolist() == [1, 2, 3, 5, 9, 17, 33]
    assert (
        drawn[:, 1::2].max(0).tolist()
        == (-drawn[:, ::2]).max(0).tolist()
        == [1, 2, 4, 8, 16, 32, 64]
    )


@pytest.mark.parametrize("strategy", ["progressive", "uniform", "random"])
def test_references_lie_in_the_video_and_within_reach(strategy):
    rng, sampler = np.random.default_rng(0), ReferenceSampler(strategy=strategy)
    for last in rng.integers(0, 200, 300):
        current = rng.integers(last + 1)
        positions = sampler.positions(current, last, rng)
        assert len(positions) == 14 and positions.min() >= 0 and positions.max() <= last
        assert abs(positions - current).max() <= sampler.reach
        assert abs(positions[:6] - current).max() <= sampler.short_reach


@pytest.mark.parametrize("strategy", ["progressive", "random"])
def test_long_term_frames_can_span_the_whole_video(strategy):
    rng, sampler = np.random.default_rng(0), ReferenceSampler(strategy=strategy, whole_video=True)
    drawn = np.array([sampler.positions(300, 1999, rng) for _ in range(500)])
    assert drawn[:, 6:].min() < 20 and drawn[:, 6:].max() > 1950
    assert abs(drawn[:, :6] - 300).max() <= sampler.short_reach
    for last in range(12):
        for current in range(last + 1):
            assert set(sampler.positions(current, last, rng)) <= set(range(last + 1))


def test_the_segments_of_a_whole_video_grow_exponentially():
    rng, sampler = np.random.default_rng(0), ReferenceSampler(whole_video=True)
    future = np.array([sampler.positions(64, 64 + 1024, rng)[7::2] - 64 for _ in range(3000)])
    assert future.min(0).tolist() == pytest.approx([5, 17, 65, 257], abs=1)
    assert future.max(0).tolist() == pytest.approx([16, 64, 256, 1024], abs=1)
