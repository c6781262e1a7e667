"""Each temporal module learns a task whose answer is not in the current frame."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from stdnet_d2 import load_config
from stdnet_d2.modeling.lstt.aggregation import LongShortTermAggregation
from stdnet_d2.modeling.lstt.alignment import AlignmentEncoder, time_bins
from stdnet_d2.modeling.lstt.layers import Queries, Width
from stdnet_d2.modeling.lstt.motion_offsets import OffsetsFromMaps
from stdnet_d2.modeling.lstt.pyramid import Pyramid, sine_encoding

WIDTH = Width(channels=16, hidden=16, heads=4, levels=1, points=3, dropout=0.0)
SIDE, BATCH, EXTENT = 7, 32, torch.full((4,), 64.0)
CHANCE, LEARNT = 0.62, 0.95  # over 256 examples
PAPERS = "MODEL.LSTT.MOTION_INPUT maps MODEL.LSTT.SIGNED_TIME True MODEL.LSTT.AGGREGATION_LAYERS 2"
PAPERS += " MODEL.LSTT.QUERY_SELECTION False"
FORMS = pytest.mark.parametrize("form", [PAPERS, ""], ids=["paper", "lite"])


def config(settings):
    return load_config("lstt_lite.yaml", settings.split())


def accuracy(module, features_of, steps=80):
    """Train `module` and a linear probe to tell a coin's side from `features_of(sides)`."""
    probe = nn.Linear(WIDTH.channels, 2)
    optimizer = torch.optim.Adam([*module.parameters(), *probe.parameters()], 0.01)
    for _ in range(steps):
        sides = torch.randint(2, (BATCH,))
        optimizer.zero_grad()
        F.cross_entropy(probe(features_of(sides)), sides).backward()
        optimizer.step()
    sides = torch.randint(2, (256,))
    return (probe(features_of(sides)).argmax(1) == sides).float().mean()


def frame(x, shown=1):
    """Noise, with an object in the middle row at each image's column `x`."""
    cells = torch.randn(len(x), SIDE, SIDE, WIDTH.channels) / 10
    cells[torch.arange(len(x)), SIDE // 2, x, 0] += 2.0 * shown
    return Pyramid(cells.flatten(1, 2), ((SIDE, SIDE),), EXTENT)


def aligned_object(alignment, step, shown=1):
    """The middle cell, where an object passes at `step` cells a frame."""
    middle = torch.full_like(step, SIDE // 2)
    current, past, future = frame(middle), frame(middle - step, shown), frame(middle + step, shown)
    bins = time_bins(torch.tensor([-1, 1]).expand(len(step), 2), alignment.signed_time)
    own, *others = map(alignment.prepare, (current, past, future))
    return alignment(current, own, others, bins).cells[:, SIDE**2 // 2]


@FORMS
def test_alignment_tells_a_moving_object_from_a_flash(form):
    alignment = AlignmentEncoder(config(form), WIDTH)

    def features(lasts):
        return aligned_object(alignment, torch.randint_like(lasts, -1, 2), shown=lasts)

    assert accuracy(alignment, features, steps=0) < CHANCE
    assert accuracy(alignment, features) > LEARNT


@pytest.mark.parametrize("signed", [True, False])
def test_only_signed_time_tells_left_from_right(signed):
    alignment = AlignmentEncoder(config(f"{PAPERS} MODEL.LSTT.SIGNED_TIME {signed}"), WIDTH)
    found = accuracy(alignment, lambda right: aligned_object(alignment, 2 * right - 1))
    assert found > LEARNT if signed else found < CHANCE


def test_one_step_moves_the_papers_offsets_by_a_small_part_of_a_cell():
    motion = OffsetsFromMaps(WIDTH._replace(channels=256))
    memory = Pyramid(torch.randn(256).expand(1, SIDE**2, 256), ((SIDE, SIDE),), EXTENT)

    def offsets():
        (described,) = memory.split(motion.describe(memory))
        return motion(described, described[:, None]).offsets

    offsets().sum().backward()
    torch.optim.Adam(motion.parameters(), 2e-4).step()
    assert 0 < offsets().abs().max() < 0.05


def queries(centres, mark):
    """(N, Q, 2) centres, whose content is noise but for the (N, Q) `mark` in one channel."""
    content = torch.randn(*centres.shape[:2], WIDTH.channels) / 10
    content[..., 0] += mark
    boxes = F.pad(centres, (0, 2), value=0.1)
    return Queries(content, sine_encoding(centres, WIDTH.channels), boxes)


@FORMS
@pytest.mark.parametrize("source", ["short", "long"])
def test_aggregation_brings_what_only_other_frames_know(form, source):
    aggregation = LongShortTermAggregation(config(form), WIDTH)

    def features(sides):
        here, sign = torch.rand(len(sides), 1, 2), 2.0 * sides[:, None] - 1
        # Another object says the opposite, so the one in the same place must be picked out.
        both = torch.cat([here, (here + 0.5) % 1], dim=1)
        short = queries(both, torch.cat([sign, -sign], dim=1) * (source == "short"))
        long = queries(torch.rand(len(sides), 2, 2), sign * (source == "long"))
        bins = torch.ones(len(sides), 1, dtype=torch.long)
        return aggregation(queries(here, 0), [short], bins, [long], EXTENT).content[:, 0]

    assert accuracy(aggregation, features, steps=0) < CHANCE
    assert accuracy(aggregation, features) > LEARNT
