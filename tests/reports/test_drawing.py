import pickle

import numpy as np

from stdnet_d2.data import BoxTable
from stdnet_d2.reports import drawing
from stdnet_d2.reports.drawing import Painter, drawn_size

BLACK = np.zeros((120, 640, 3), np.uint8)


def box(x, track=1):
    return BoxTable.of(0, [x, 58, 4, 4], track=track)


def test_a_trail_fades_ends_and_leaves_the_object_bare():
    painter = Painter(["drone"])
    for t in range(50):
        image = painter(BLACK, box(10 * t))
    ink = image[60].max(axis=1)
    assert ink[100] == 0 < ink[215] < ink[335] < ink[475]
    assert not image[58:62, 490:494].any() and not BLACK.any()


def test_boxes_without_a_track_have_no_trail_and_no_id():
    painter = Painter(["drone"])
    painter(BLACK, box(100, track=-1))
    image = painter(BLACK, box(200, track=-1))
    assert image.any() and not image[:, :190].any()
    assert (image != Painter(["drone"])(BLACK, box(200))).any()


def test_a_new_frame_size_drops_the_trails_and_a_box_may_leave_the_frame():
    painter = Painter(["drone"])
    for x in (-50, -40, 700, 710, 100):
        painter(BLACK, box(x))
    assert not painter(BLACK[:100], box(200))[:, :190].any()


def test_memory_is_bounded():
    painter, sizes = Painter(["drone"]), []
    for t in range(200):
        painter(BLACK, box(100, track=1000 + t))
        sizes.append(len(pickle.dumps(painter)))
    assert sizes[-1] == sizes[50]


def test_each_track_keeps_a_colour_of_its_own():
    boxes = BoxTable.of(0, [[40 * k, 58, 4, 4] for k in range(1, 11)], track=range(1, 11))
    first, second = (Painter(["drone"])(BLACK, b)[56, 42:403:40] for b in (boxes, boxes[::-1]))
    assert (first == second).all() and len(np.unique(first, axis=0)) == 10


def test_labels_cover_no_object_and_no_other_label(monkeypatch):
    cover, write = np.zeros((480, 640), int), drawing._write

    def noting(image, text, left, top, colour, pen):
        width, height = drawing._text_size(text, pen)
        cover[top : top + height, left : left + width] += 1
        write(image, text, left, top, colour, pen)

    monkeypatch.setattr(drawing, "_write", noting)
    corners = np.random.default_rng(0).integers(0, 200, (60, 2))
    boxes = BoxTable.of(0, np.c_[corners, np.full((60, 2), 6)], track=range(60))
    image = Painter(["drone"])(np.full((480, 640, 3), 99, np.uint8), boxes)
    assert cover.max() == 1 and cover.sum() > 10_000 and (image[cover > 0] < 30).any()
    assert not any(cover[y : y + 6, x : x + 6].any() for x, y in corners)


def test_a_tiny_object_is_magnified_where_it_hides_nothing_and_a_large_one_is_not():
    for x, side, magnified in (100, 4, True), (590, 4, True), (100, 60, False):
        frame = np.zeros((480, 640, 3), np.uint8)
        frame[40 : 40 + side, x : x + side] = 128
        image = Painter(["drone"])(frame, BoxTable.of(0, [x, 40, side, side], track=1))
        assert (image[40 : 40 + side, x : x + side] == 128).all()
        assert ((image == 128).all(axis=2).sum() > 10 * side**2) == magnified


def test_the_drawn_size_is_legible_and_playable():
    sizes = (320, 256), (1280, 720), (7680, 4320), (4320, 7680), (8, 9000)
    drawn = [(640, 512), (1280, 720), (3840, 2160), (2160, 3840), (3, 3840)]
    assert list(map(drawn_size, sizes)) == drawn
    image = Painter(["drone"])(np.zeros((9000, 8, 3), np.uint8), box(2))
    assert image.shape == (3840, 3, 3)
