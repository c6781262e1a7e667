import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from stdnet_d2.boxes import centres
from stdnet_d2.linking import FrameDetections, TrackLinker, Tracks, VideoLinker
from stdnet_d2.linking.saved import track_table
from stdnet_d2.linking.tracks import recorded
from stdnet_d2.structures import BoxTable

SIZE = (1280, 720)
both_ways = pytest.mark.parametrize("live", [False, True])


def frame(places=(), side=8.0, score=0.9, class_id=0, regions=None):
    places = np.array(places, float).reshape(-1, 2)
    boxes, count = np.hstack([places - side / 2, places + side / 2]), len(places)
    return FrameDetections(boxes, np.full(count, score), np.full(count, class_id), regions)


def link(frames, live=False, fps=30, size=SIZE, extras=None, **settings):
    """A table for each frame. `extras` holds further arguments of `push`, by frame."""
    linker, linked = VideoLinker(0.4, fps, live, **settings), []
    for t, found in enumerate(frames):
        done = linker.push(t, found, **{"size": size, **(extras or {}).get(t, {})})
        assert not live or [index for index, _ in done] == [t]
        linked += done
    linked += linker.finish()
    assert [index for index, _ in linked] == list(range(t + 1))
    return [table for _, table in linked]


def ids_in(tables):
    return set(BoxTable.concat(tables).track.tolist()) - {-1}


def busy_video(rng, length=60):
    """Objects that swing over the border and are hidden at times, among false alarms."""
    middle, phase = rng.uniform(0, 300, (12, 2)), rng.uniform(0, 7, (12, 2))
    for t in range(length):
        is_seen = (rng.random(12) < 0.8 * (t % 17 != 5)) & (np.sin(t / 25 + phase[:, 0]) < 0.8)
        seen = (middle + 60 * np.sin(t / 30 + phase))[is_seen]
        places = np.vstack([seen, rng.uniform(0, 300, (rng.integers(3), 2))])
        boxes = (frame(places).boxes + rng.normal(0, 0.7, (len(places), 4))).clip(0, 300)
        boxes = boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]
        yield FrameDetections(boxes, rng.random(len(boxes)), rng.integers(1, 3, len(boxes)))


@pytest.fixture
def short_window(monkeypatch):
    monkeypatch.setattr(recorded, "MOST_WAITING", 50)


@both_ways
@pytest.mark.parametrize("per_class", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_every_detection_stays_and_all_output_is_valid(seed, per_class, live, short_window):
    frames = list(busy_video(np.random.default_rng(seed), 250))
    tables = link(frames, live, 5, (300, 300), per_class=per_class)
    for found, linked in zip(frames, tables, strict=True):
        count, ids = len(found.scores), linked.track[linked.track >= 0]
        assert np.abs(linked.xyxy[:count] - found.boxes).max(initial=0) < 4
        assert linked.xyxy.min(initial=0) > -1e-9 and linked.xyxy.max(initial=0) < 300 + 1e-9
        assert (linked.xywh[:, 2:] > 0).all() and ((linked.score >= 0) & (linked.score <= 1)).all()
        assert not per_class or (linked.class_id[:count] == found.classes).all()
        assert len(set(ids)) == len(ids)
    known, rows = ids_in(tables), BoxTable.concat(tables)
    assert known == set(range(1, len(known) + 1)) and len(known) > 5
    assert live or all(len(set(rows.class_id[rows.track == i])) == 1 for i in known)


def test_a_step_changes_neither_its_input_nor_earlier_results():
    frames = list(busy_video(np.random.default_rng(0)))
    linker, tracks = TrackLinker(False, 0.4), Tracks()
    for found, expected in zip(frames, link(frames, live=True), strict=True):
        spoilt, _ = linker.step(found, tracks, size=SIZE)
        linked, tracks = linker.step(found, tracks, size=SIZE)
        np.testing.assert_equal(vars(linked.as_table(expected.frame[:1].sum())), vars(expected))
        for column in (*spoilt, *linked):
            column[:] = 0


def test_saved_results_linked_live_do_not_depend_on_later_frames():
    frames = busy_video(np.random.default_rng(1))
    found = [f._replace(scores=f.scores * (0.6 if t < 30 else 1)) for t, f in enumerate(frames)]
    table = BoxTable.concat([f.as_table(t) for t, f in enumerate(found)])
    whole, start = (track_table(table[table.frame < end], live=True) for end in (60, 30))
    np.testing.assert_equal(vars(whole[whole.frame < 30]), vars(start))
    assert start.track.max() > 0


@both_ways
@pytest.mark.parametrize(("side", "speed"), [(4, 0), (4, 6), (4, 40), (8, 70), (12, 100)])
def test_a_box_that_moves_many_times_its_size_keeps_its_id(side, speed, live):
    rng = np.random.default_rng(0)
    path = [rng.normal((20 + speed * t, 50), 0.7) for t in range(12)]
    tables = link((frame(place, side + rng.uniform(-1, 1)) for place in path), live)
    assert all(table.track.tolist() == [1] for table in tables[4 * live :])


@both_ways
def test_a_shuttlecock_keeps_its_id_through_each_stroke(live):
    rng, place, frames = np.random.default_rng(0), np.array([300.0, 400]), []
    for t in range(200):
        if t % 25 == 0:
            velocity = np.array([90.0 if t % 50 == 0 else -90.0, -25])
        velocity = 0.88 * velocity + [0, 1.5]
        place += velocity
        places = np.vstack([place, rng.uniform(0, 720, (3, 2))])
        frames.append(frame(places, 12, [0.8 * (t % 9 != 4), 0.2, 0.15, 0.1]))
    tables = link(frames, live)
    assert ids_in(tables) == {1} and sum(table.track[0] == 1 for table in tables) > 165


@both_ways
@pytest.mark.parametrize("hidden", [(), (10,), (9, 10, 11)])
def test_crossing_objects_keep_their_ids(hidden, live):
    paths = [[(20 + 5 * t, 50 + t), (120 - 5 * t, 70 - t)] for t in range(21)]
    tables = link((frame(both[:1] if t in hidden else both) for t, both in enumerate(paths)), live)
    assert tables[-1].track.tolist() == tables[6].track.tolist() and ids_in(tables) == {1, 2}


@both_ways
@pytest.mark.parametrize("seed", range(3))
def test_ids_survive_a_shaking_camera_that_nobody_measured(seed, live):
    rng = np.random.default_rng(seed)
    place = np.mgrid[1:5, 1:6].reshape(2, -1).T * 60 + rng.uniform(0, 40, (20, 2))
    speed = rng.normal(0, 0.3, (20, 2))
    shaken = (frame(place + t * speed + rng.uniform(-12, 12, 2), 6) for t in range(30))
    tables = link(shaken, live)[5:]
    assert len(ids_in(tables)) == 20 and len({tuple(table.track) for table in tables}) == 1


@both_ways
def test_a_measured_camera_carries_tracks_and_the_boxes_in_their_gaps(live):
    rng, places = np.random.default_rng(0), np.array([[600.0, 300], [620, 300], [640, 300]])
    frames, extras, truth = [], {}, []
    for t in range(30):
        turn = rng.normal(0, 0.03)
        camera = np.c_[[[1, -turn], [turn, 1]], rng.normal(0, 25, 2)]
        places, extras[t] = places @ camera[:, :2].T + camera[:, 2], {"camera": camera}
        frames.append(frame(places[: 2 if t == 20 else 3]))
        truth.append(places)
    tables = link(frames, live, extras=extras)
    assert len({tuple(table.track) for table in tables[5:]}) == 1
    assert centres(tables[20].xywh) == pytest.approx(truth[20], abs=0.1)


def test_correlation_decides_between_equal_candidates():
    linker, tracks, regions = TrackLinker(), Tracks(), np.array([0, 1, -1])
    for _ in range(9):
        linked, tracks = linker.step(frame([(50, 47), (50, 53), (200, 9)], regions=regions), tracks)
    after, (a, b, c) = frame([(47, 50), (53, 50), (201, 9)], regions=regions), linked.ids
    for correlation, ids in ((np.eye(2), [a, b, c]), (1 - np.eye(2), [b, a, c])):
        assert linker.step(after, tracks, correlation)[0].ids.tolist() == ids


@pytest.mark.parametrize(("live", "hidden"), [(True, 25), (False, 25), (False, 80)])
def test_an_object_is_recovered_after_an_occlusion(live, hidden):
    path = [(20 + 3 * t, 50) for t in range(hidden + 60)]
    tables = link((frame(() if 30 <= t < 30 + hidden else p) for t, p in enumerate(path)), live)
    assert ids_in(tables) == {1} and tables[30 + hidden].track.tolist() == [1]
    filled = BoxTable.concat(tables[30 : 30 + hidden])
    assert len(filled) == (3 if live else hidden) and (filled.score < tables[29].score).all()
    assert centres(filled.xywh) == pytest.approx(np.array(path)[filled.frame], abs=0.2)


@both_ways
def test_neither_a_flash_nor_an_object_that_left_is_bridged(live):
    assert not len(link([frame((50, 50)), frame()], live)[1])
    leaving = [frame((46 + 6 * t, 50)) for t in range(9)] + [frame()]
    assert not len(link(leaving, live, size=(99, 99))[-1])


@both_ways
@pytest.mark.parametrize("change", [{"cut": True}, {"size": (999, 720)}])
def test_nothing_crosses_a_cut_or_a_change_of_size(live, change):
    frames = [frame([(20, 20), (90, 90)])] * 20 + [frame((20, 20))] * 20
    extras = {t: change for t in (range(20, 40) if "size" in change else [20])}
    tables = link(frames, live, extras=extras)
    assert (ids_in(tables[:20]), ids_in(tables[20:])) == ({1, 2}, {3})
    assert all(len(table) == 1 for table in tables[20:])


@both_ways
def test_skipped_frame_numbers_count_as_time_and_a_long_outage_as_a_cut(live):
    linker, linked = VideoLinker(0.4, 30, live), []
    for t in [*range(20), *range(24, 60, 4), *range(1000, 1010)]:
        linked += linker.push(t, frame([(20 + 10 * min(t, 56) + 30 * k, 50) for k in (0, 1)]), SIZE)
    ids = {t: table.track.tolist() for t, table in linked + linker.finish()}
    assert ids[56] == ids[19] and sorted(ids[56] + ids[1009]) == [1, 2, 3, 4]


@both_ways
def test_a_video_without_boxes_has_empty_frames(live, short_window):
    assert not any(map(len, link([frame()] * 200, live, fps=5)))


@both_ways
def test_fast_objects_that_pass_in_turn_are_counted_apart(live):
    passes = [frame((10 + 40 * (t % 40), 300) if t % 40 < 32 else ()) for t in range(200)]
    assert ids_in(link(passes, live)) == {1, 2, 3, 4, 5}


@both_ways
def test_a_minute_of_noise_and_flickering_clutter_confirms_no_track(live):
    rng = np.random.default_rng(0)
    clutter = rng.uniform(0, 720, (5, 2))
    places = (np.vstack([clutter, rng.uniform(0, 720, (10, 2))]) for _ in range(1800))
    frames = [frame(p, score=(0.05 + rng.exponential(0.08, 15)).clip(0, 1)) for p in places]
    assert sum((found.scores > 0.4).sum() for found in frames) > 200
    assert not ids_in(link(frames, live))


@pytest.mark.parametrize(("gap", "ids"), [(1, {1}), (50, set())])
def test_clear_boxes_confirm_a_weak_track_only_if_they_come_together(gap, ids):
    clear = range(0, 20 * gap, gap)
    frames = [frame((100, 100), score=0.65 if t in clear else 0.2) for t in range(1000)]
    assert ids_in(link(frames)) == ids


@pytest.mark.parametrize("seed", range(3))
def test_barely_believed_flashes_are_confirmed_along_a_course_and_not_in_a_zigzag(seed):
    course = np.c_[100 + 40 * np.arange(16), np.full(16, 300)]
    zigzag = np.random.default_rng(seed).uniform(200, 350, course.shape)
    for places, ids in (course, {1}), (zigzag, set()):
        assert ids_in(link([frame(place, side=4, score=0.42) for place in places])) == ids


def test_a_sliding_window_gives_what_the_whole_video_does(monkeypatch):
    def is_hidden(t, k):
        return (t + 31 * k) % 97 < 18

    frames = [
        frame([(20 + 2 * t, 50 * k) for k in range(1, 6) if not is_hidden(t, k)])
        for t in range(400)
    ]
    whole = BoxTable.concat(link(frames, fps=7))
    monkeypatch.setattr(recorded, "MOST_WAITING", 50)
    slid = BoxTable.concat(link(frames, fps=7))
    assert set(whole.track) == {1, 2, 3, 4, 5}
    whole, slid = (rows[np.lexsort((rows.track, rows.frame))] for rows in (whole, slid))
    assert slid.track.tolist() == whole.track.tolist()
    assert slid.xywh == pytest.approx(whole.xywh)


@both_ways
def test_memory_is_bounded(live, short_window):
    rng, linker, held = np.random.default_rng(0), VideoLinker(0.4, 5, live), []
    link([frame((9, 9))] * 3, live)  # loads the compiled code
    tracemalloc.start()
    for t in range(900):
        linker.push(t, frame(rng.uniform(0, 720, (20, 2))), SIZE)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held[600:]) < 1.5 * max(held[:300]) + 100_000


def test_a_still_image_keeps_its_boxes_and_needs_no_compiler():
    (table,) = link([frame([(20, 20), (70, 70)], score=[0.3, 0.55])])
    assert (table.score.tolist(), table.track.tolist()) == ([0.3, 0.55], [-1, 1])
    program = (
        "import sys, numpy; from stdnet_d2.linking import *; linker = VideoLinker(0.4, 30, False);"
        "linker.push(0, FrameDetections(numpy.ones((1, 4)), [1], [0]), None);"
        "assert linker.finish() and 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@both_ways
def test_scores_follow_the_track(live):
    dip = link((frame((2 * t, 9), score=0.2 if t == 9 else 0.9) for t in range(19)), live)[9]
    spike = link((frame((2 * t, 9), score=0.9 if t == 9 else 0.2) for t in range(19)), live)[9]
    assert spike.score[0] < 0.5 < dip.score[0]
    steady, flash = link([frame((9, 9))] * 9 + [frame([(9, 9), (500, 500)])], live)[-1].score
    assert flash < steady


@both_ways
def test_a_track_that_travels_over_the_ground_outranks_one_that_the_camera_carries(live):
    pan = {t: {"camera": np.array([[1, 0, 3], [0, 1, 0]])} for t in range(60)}
    frames = [frame([(20 + 3 * t, 50), (400, 300)], score=[0.7, 0.55]) for t in range(60)]
    last = link(frames, live, extras=pan)[-1]
    assert 0.55 < last.score[0] < last.score[1] and last.track.min() > 0


def weak_scores_beside_a_sure_object(speed, odd_size, class_id=0):
    """Of two like tracks: one as large as the sure object, and one of `odd_size`."""
    sizes = np.array([(16, 16), (16, 16), odd_size])
    places = ([(50 + speed * t, 50), (50, 200), (50, 400)] for t in range(60))
    boxes = (np.hstack([p - sizes / 2, p + sizes / 2]) for p in places)
    frames = (FrameDetections(b, [0.9, 0.3, 0.3], [0, class_id, class_id]) for b in boxes)
    return link(frames, extras={1: {"camera": np.eye(2, 3)}})[30].score[1:]


@pytest.mark.parametrize("odd_size", [(4, 4), (60, 60), (48, 5)])
def test_a_weak_track_ranks_higher_for_the_shape_of_what_surely_travels(odd_size):
    alike, odd = weak_scores_beside_a_sure_object(3, odd_size)
    assert odd < 0.6 * alike
    alike, odd = weak_scores_beside_a_sure_object(0, odd_size)
    assert odd == pytest.approx(alike)
    alike, odd = weak_scores_beside_a_sure_object(3, odd_size, class_id=1)
    assert odd == pytest.approx(alike)


def test_a_serve_that_begins_out_of_sight_keeps_its_id():
    """The repeated frame after the gap makes the shuttlecock seem to stand."""
    held = [frame((690 - t, 400), 12) for t in range(13)]
    flight = [frame((640, y), 12) for y in (265, 265, 180, 90, 40, 10)]
    falling = [frame((550, 20 + 15 * t), 12) for t in range(30)]
    tables = link(held + [frame()] * 4 + flight + [frame()] * 40 + falling)
    assert ids_in(tables) == {1} and tables[0].track[0] == tables[-1].track[0]


@both_ways
def test_smoothing_removes_jitter_and_keeps_up_with_growth(live):
    rng = np.random.default_rng(0)
    truth = np.array([frame((20 + 2 * t, 50), 12).boxes[0] for t in range(200)])
    noisy = truth + rng.normal(0, 0.7, truth.shape)
    smooth = BoxTable.concat(link((frame((0, 0))._replace(boxes=box) for box in noisy), live)).xyxy
    assert np.abs(smooth - truth).mean() < 0.8 * np.abs(noisy - truth).mean()
    nearing = [frame((99, 99), 8 * 1.1**t) for t in range(30)]
    last = link(nearing, live)[-1]
    assert last.track.tolist() == [1] and np.abs(last.xyxy - nearing[-1].boxes).max() < 2


def test_a_track_is_named_as_a_whole_and_a_split_vote_is_unclear():
    frames = [frame([(20, 20), (90, 90)], class_id=[2 + (t < 6), t % 2]) for t in range(30)]
    tables = link(frames, unclear_class=7)
    assert ids_in(tables) == {1, 2} and all(table.class_id.tolist() == [2, 7] for table in tables)
    tables = link(frames, live=True, unclear_class=7)
    assert [tables[t].class_id.tolist() for t in (5, 29)] == [[3, 7], [2, 7]]
    assert len(ids_in(link(frames, per_class=True))) > 2


@both_ways
@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("odd", [0.0, 1e30, np.inf, np.nan])
def test_a_broken_box_does_not_disturb_the_others(odd, live):
    frames = [frame([(0, 0), (200 + t, 20)]) for t in range(12)]
    for found in frames:
        found.boxes[0] = odd
    rows = BoxTable.concat([table[1:2] for table in link(frames, live)[5:]])
    assert len(set(rows.track) - {-1}) == 1 and rows.xywh[:, 0] == pytest.approx(
        rows.frame + 196, abs=0.1
    )


@pytest.mark.parametrize("stride", [1, 5])
def test_saved_results_are_filled_on_their_own_frames_and_not_past_the_last(stride):
    steps = np.array([0, 1, 2, 3, 4, 6, 7])
    table = BoxTable.of(steps * stride, [[3 * t, 0, 8, 8] for t in steps], 10**9, 0.9)
    tracked = track_table(table[::-1])
    assert tracked.frame.tolist() == [t * stride for t in range(8)]
    assert tracked.xywh == pytest.approx(np.array([[3 * t, 0, 8, 8] for t in range(8)]))
    assert set(tracked.track) == {1} and set(tracked.class_id) == {10**9}


@both_ways
def test_saved_results_may_be_empty_far_apart_or_regions_to_ignore(live):
    assert not len(track_table(BoxTable.of(), live=live))
    table = BoxTable.of([0, 0, 10**6], [[0, 0, 8, 8]] * 3, -1, ignore=[False, True, False])
    tracked = track_table(table, live=live)
    assert (tracked.frame.tolist(), tracked.ignore.tolist()) == (
        [0, 0, 10**6],
        [True, False, False],
    )
