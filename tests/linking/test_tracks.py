import numpy as np
import pytest

from stdnet_d2.data import BoxTable
from stdnet_d2.linking import FrameDetections, TrackLinker, Tracks
from stdnet_d2.linking.saved import track_table
from stdnet_d2.linking.tracks.filtering import MAX_MISSED
from stdnet_d2.linking.tracks.output import MAX_BRIDGED


def frame(centres=(), side=8.0, score=0.9, class_id=0, regions=None):
    centres = np.array(centres, float).reshape(-1, 2)
    boxes, count = np.hstack([centres - side / 2, centres + side / 2]), len(centres)
    return FrameDetections(boxes, np.full(count, score), np.full(count, class_id), regions)


def link(frames, size=None, per_class=True):
    linker, tracks, results = TrackLinker(per_class), Tracks(), []
    for detections in frames:
        linked, tracks = linker.step(detections, tracks, size=size)
        results.append(linked)
    return results


def centres_of(linked):
    return (linked.boxes[:, :2] + linked.boxes[:, 2:]) / 2


def busy_video(rng, length=60):
    """Objects that drift over the border and are missed at times, among false alarms."""
    place, speed = rng.uniform(0, 200, (12, 2)), rng.normal(0, 3, (12, 2))
    for t in range(length):
        seen = (place + t * speed)[rng.random(12) < 0.8 * (t % 17 != 5)]
        centres = np.vstack([seen, rng.uniform(0, 200, (rng.integers(3), 2))])
        boxes = (frame(centres).boxes + rng.normal(0, 0.7, (len(centres), 4))).clip(0, 200)
        boxes = boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]
        yield FrameDetections(boxes, rng.random(len(boxes)), rng.integers(1, 3, len(boxes)))


@pytest.mark.parametrize("per_class", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_every_detection_stays_and_all_output_is_valid(seed, per_class):
    frames, known = list(busy_video(np.random.default_rng(seed))), set()
    for found, linked in zip(frames, link(frames, (200, 200), per_class), strict=True):
        count, ids = len(found.scores), linked.ids.tolist()
        assert np.abs(linked.boxes[:count] - found.boxes).max(initial=0) < 2
        assert linked.boxes.min(initial=0) > -1e-9 and linked.boxes.max(initial=0) < 200 + 1e-9
        assert (linked.boxes[:, 2:] > linked.boxes[:, :2]).all()
        assert ((linked.scores >= 0) & (linked.scores <= 1)).all()
        assert set(linked.classes) <= {1, 2}
        assert not per_class or (linked.classes[:count] == found.classes).all()
        assert len(set(ids)) == len(ids) and known >= set(ids[count:])
        known |= set(ids)
    assert known == set(range(1, len(known) + 1))


def test_a_step_changes_neither_its_input_nor_earlier_results():
    frames = list(busy_video(np.random.default_rng(0)))
    linker, tracks = TrackLinker(per_class=False), Tracks()
    for found, expected in zip(frames, link(frames, per_class=False), strict=True):
        spoilt, _ = linker.step(found, tracks)
        linked, tracks = linker.step(found, tracks)
        np.testing.assert_equal(tuple(linked), tuple(expected))
        for column in (*spoilt, *linked):
            column[:] = 0


def test_saved_results_do_not_depend_on_later_frames():
    frames = busy_video(np.random.default_rng(1))
    table = BoxTable.concat(
        [
            BoxTable.of(
                t, np.hstack([f.boxes[:, :2], f.boxes[:, 2:] - f.boxes[:, :2]]), 0, f.scores
            )
            for t, f in enumerate(frames)
        ]
    )
    whole, start = (track_table(table[table.frame < end], TrackLinker()) for end in (60, 30))
    np.testing.assert_equal(vars(whole[whole.frame < 30]), vars(start))


@pytest.mark.parametrize(("side", "speed"), [(4, 0), (4, 6), (4, 20), (8, 30), (16, 24)])
def test_a_box_that_moves_more_than_its_size_keeps_its_id(side, speed):
    rng = np.random.default_rng(0)
    path = [rng.normal((speed * t, 50), 0.7) for t in range(30)]
    results = link(frame(centre, side + rng.uniform(-1, 1)) for centre in path)
    assert [linked.ids.tolist() for linked in results] == [[1]] * 30


@pytest.mark.parametrize("hidden", [(), (10,), (9, 10, 11)])
def test_crossing_objects_keep_their_ids(hidden):
    paths = [[(5 * t, 50 + t), (100 - 5 * t, 70 - t)] for t in range(21)]
    results = link(frame(both[:1] if t in hidden else both) for t, both in enumerate(paths))
    assert results[-1].ids.tolist() == [1, 2]


@pytest.mark.parametrize("seed", range(5))
def test_ids_survive_a_shaking_camera(seed):
    rng = np.random.default_rng(seed)
    place = np.mgrid[:4, :5].reshape(2, -1).T * 60 + rng.uniform(0, 40, (20, 2))
    speed = rng.normal(0, 0.3, (20, 2))
    results = link(frame(place + t * speed + rng.uniform(-12, 12, 2), 6) for t in range(30))
    assert all(linked.ids.tolist() == list(range(1, 21)) for linked in results)


def test_a_missed_track_follows_the_camera():
    place = np.array([[0, 0], [90, 10], [30, 120], [200, 70], [150, 160]])
    last = link([frame(place)] * 5 + [frame(place[:4] + np.array([25, -15]))])[-1]
    assert centres_of(last)[4] == pytest.approx([175, 145])


def test_correlation_decides_between_equal_candidates():
    linker, regions = TrackLinker(), np.array([0, 1, -1])
    _, tracks = linker.step(frame([(50, 45), (50, 55), (200, 0)], regions=regions), Tracks())
    after = frame([(45, 50), (55, 50), (201, 0)], regions=regions)
    for correlation, ids in ((np.eye(2), [1, 2, 3]), (1 - np.eye(2), [2, 1, 3])):
        assert linker.step(after, tracks, correlation)[0].ids.tolist() == ids
    regionless = frame([(201, 0)], regions=np.array([-1]))
    assert linker.step(regionless, tracks, np.zeros((2, 0)))[0].ids.tolist() == [3]


def test_a_gap_is_bridged_with_fading_predicted_boxes():
    results = link(frame(() if 10 <= t < 16 else (3 * t, 50)) for t in range(17))
    bridged = results[10 : 10 + MAX_BRIDGED]
    for t, linked in enumerate(bridged, 10):
        assert linked.ids.tolist() == [1] and centres_of(linked)[0] == pytest.approx([3 * t, 50])
    assert (np.diff([linked.scores[0] for linked in [results[9], *bridged]]) < 0).all()
    assert not any(len(linked.ids) for linked in results[10 + MAX_BRIDGED : 16])
    assert results[16].ids.tolist() == [1]


def test_neither_a_flash_nor_an_object_that_left_is_bridged():
    assert not len(link([frame((50, 50)), frame()])[1].ids)
    leaving = [frame((70 + 6 * t, 50)) for t in range(5)] + [frame()]
    assert not len(link(leaving, size=(99, 99))[-1].ids)


def test_a_cut_leaves_no_lasting_ghosts():
    before, after = frame([(20, 20), (60, 30), (30, 80)]), frame((300, 300))
    results = link([before] * 20 + [after] * (MAX_MISSED + 1) + [before])
    assert all(linked.ids.tolist() == [4] for linked in results[20 + MAX_BRIDGED : -1])
    assert results[-1].ids[:3].tolist() == [5, 6, 7]


def test_a_new_frame_size_ends_all_tracks_and_reuses_no_id():
    linker, tracks = TrackLinker(), Tracks()
    for size in [(100, 100)] * 5 + [(120, 100)]:
        linked, tracks = linker.step(frame([(20, 20), (70, 70)]), tracks, size=size)
    assert linked.ids.tolist() == [3, 4] and linked.scores.tolist() == [0.9, 0.9]


def test_memory_is_bounded():
    rng, linker, tracks = np.random.default_rng(0), TrackLinker(per_class=False), Tracks()
    for _ in range(1000):
        _, tracks = linker.step(frame(rng.uniform(0, 1000, (20, 2))), tracks)
        assert len(tracks.records) == len(tracks.votes) <= 20 * (MAX_MISSED + 1)
    assert tracks.last_id > 10_000


def test_a_still_image_is_unchanged_and_confident_objects_stay_confident():
    still = frame([(20, 20), (70, 70)], score=0.55)
    np.testing.assert_equal(tuple(link([still])[0][:3]), tuple(still[:3]))
    hovering = link([frame()] + [frame((20, 20), score=0.7)] * 200)[1:]
    assert min(linked.scores[0] for linked in hovering) > 0.5


def test_scores_follow_the_track():
    dip = link(frame((2 * t, 0), score=0.1 if t == 9 else 0.9) for t in range(10))[-1]
    spike = link(frame((2 * t, 0), score=0.9 if t == 9 else 0.1) for t in range(10))[-1]
    assert spike.scores[0] < 0.5 < dip.scores[0]
    still, moving = link(frame([(0, 0), (2 * t, 99)]) for t in range(10))[-1].scores
    assert still < moving


def test_smoothing_removes_jitter_and_keeps_up_with_growth():
    rng = np.random.default_rng(0)
    truth = np.array([frame((2 * t, 50), 12).boxes for t in range(200)])
    noisy = truth + rng.normal(0, 0.7, truth.shape)
    results = link(frame((0, 0))._replace(boxes=boxes) for boxes in noisy)
    smooth = np.array([linked.boxes for linked in results])
    assert np.abs(smooth - truth).mean() < 0.8 * np.abs(noisy - truth).mean()
    nearing = [frame((99, 99), 8 * 1.1**t) for t in range(30)]
    last = link(nearing)[-1]
    assert last.ids.tolist() == [1] and np.abs(last.boxes - nearing[-1].boxes).max() < 1.01


def test_competing_classes_vote_and_others_keep_apart():
    votes = [(2, 0.3), (1, 0.9), (2, 0.3), (0, 0.8), (2, 0.4)]
    frames = [frame((20, 20), score=score, class_id=class_id) for class_id, score in votes]
    voted = [(linked.ids[0], linked.classes[0]) for linked in link(frames, per_class=False)]
    assert voted == [(1, 2), (1, 1), (1, 1), (1, 1), (1, 2)]
    assert [linked.ids[0] for linked in link(frames)] == [1, 2, 1, 3, 1]


@pytest.mark.parametrize("odd", [0.0, 1e30, np.inf, np.nan])
def test_a_broken_box_does_not_disturb_the_others(odd):
    frames = [frame([(0, 0), (20 + t, 20)]) for t in range(6)]
    for found in frames:
        found.boxes[0] = odd
    assert all(linked.ids[1] == 2 for linked in link(frames))


@pytest.mark.parametrize("stride", [1, 5])
def test_saved_results_are_bridged_on_their_own_frames_and_not_past_the_last(stride):
    steps = np.array([0, 1, 2, 3, 4, 6, 7])
    table = BoxTable.of(steps * stride + 2, [[3 * t, 0, 8, 8] for t in steps], 10**9, 0.9)
    tracked = track_table(table, TrackLinker(per_class=False))
    assert tracked.frame.tolist() == [t * stride + 2 for t in range(8)]
    assert tracked.xywh == pytest.approx(np.array([[3 * t, 0, 8, 8] for t in range(8)]))
    assert set(tracked.track) == {1} and set(tracked.class_id) == {10**9}


def test_saved_results_may_be_empty_far_apart_or_regions_to_ignore():
    assert not len(track_table(BoxTable.of(), TrackLinker()))
    table = BoxTable.of([0, 0, 10**6], [[0, 0, 8, 8]] * 3, -1, ignore=[True, False, False])
    tracked = track_table(table, TrackLinker())
    assert (tracked.track.tolist(), tracked.ignore.tolist()) == ([-1, 1, 2], [True, False, False])
