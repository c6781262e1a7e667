"""Results that grow in place: torn by a power cut, or from a video that changes its size."""

import numpy as np
import pytest

from stdnet_d2.cli import main
from stdnet_d2.data import BoxTable, Video, read_results, write_results
from stdnet_d2.data.results import note_path, result_writer
from stdnet_d2.errors import InputError

BOXES = BoxTable.of([0, 0, 0], [[8, 12, 16, 6]] * 3, 0, [0.75, 0.5, 0.25], [1, 2, 3])
CLIP = Video("a", BOXES, stated_size=(64, 48))


@pytest.mark.parametrize("format", ["mot", "uavdt", "coco", "yolo"])
@pytest.mark.parametrize("zeros", [0, 300])
def test_a_file_torn_at_any_byte_gives_its_whole_rows(tmp_path, format, zeros):
    path = write_results(tmp_path, CLIP, ["drone"], format)
    file = next(path.iterdir()) if path.is_dir() else path
    whole = file.read_bytes()
    for length in range(whole.index(b"\n"), len(whole)):
        file.write_bytes(whole[:length] + bytes(zeros))
        found, ended = read_results(tmp_path)["a"], whole[:length].count(b"\n")
        assert len(found) in (ended, ended + 1)
        assert np.allclose(found.xywh, BOXES.xywh[: len(found)])
        assert np.array_equal(found.score, BOXES.score[: len(found)])


def test_only_the_end_of_our_own_results_is_forgiven(tmp_path, caplog):
    path = write_results(tmp_path, CLIP, ["drone"])
    whole = path.read_text()
    path.write_text(whole.rstrip())  # as an editor may save it
    assert len(read_results(path)["a"]) == 3 and not caplog.text
    path.write_text(whole + "2,1,8")
    assert len(read_results(path)["a"]) == 3 and "power cut" in caplog.text
    path.write_text(whole + "2,1,8\n" + whole)
    with pytest.raises(InputError, match=r"a\.txt:4"):
        read_results(path)
    path.write_text(whole + "2,1,8")
    note_path(path).unlink()
    with pytest.raises(InputError, match=r"a\.txt:4"):
        read_results(path)


@pytest.mark.parametrize("format", ["yolo", "mot"])
def test_boxes_keep_their_pixels_when_the_size_changes(tmp_path, format):
    sizes = [(64, 48)] * 10 + [(320, 240)] * 10 + [(64, 48)] * 10
    xywh = [[width - 20, height - 20, 8, 8] for width, height in sizes]
    with result_writer(tmp_path / "found", CLIP, ["drone"], format, live=True) as add:
        for frame, size in enumerate(sizes):
            add(BoxTable.of(frame, xywh[frame], score=0.9), size)
    assert np.allclose(read_results(tmp_path / "found")["a"].xywh, xywh)
    main(
        ["link", str(tmp_path / "found"), "--output", str(tmp_path / "linked"), "--format", "yolo"]
    )
    assert np.allclose(read_results(tmp_path / "linked")["a"].xywh, xywh, atol=0.5)
    assert float((tmp_path / "linked/a/000015.txt").read_text().split()[1]) < 1
