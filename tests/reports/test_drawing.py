import pickle

import numpy as np

from stdnet_d2.data import BoxTable
from stdnet_d2.reports.drawing import Painter

BLACK = np.zeros((120, 640, 3), np.uint8)


def box(x, track=1):
    return BoxTable.of(0, [x, 58, 4, 4], track=track)


def test_a_trail_fades_ends_and_leaves_the_object_bare():
    painter = Painter(["drone"])
    for t in range(50):
        image = painter(BLACK, box(10 * t))
    ink = image[60, :, 1].astype(int)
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
