import json
import os
import resource

import pytest

from stdnet_d2.files import GrowingFile, atomic_path


def test_a_pipe_is_written_to_and_a_link_is_followed(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    (tmp_path / "link").symlink_to("file")
    for name in "pipe", "link":
        with atomic_path(tmp_path / name) as scratch:
            scratch.write_text(name)
    assert os.read(reader, 9) == b"pipe" and (tmp_path / "file").read_text() == "link"
    os.close(reader)


def test_a_growing_file_stays_whole_when_the_disk_fills(tmp_path):
    file = GrowingFile(path := tmp_path / "a.json", "[0", "]\n")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, usual[1]))
    try:
        with pytest.raises(OSError, match=r"a\.json"):
            for count in range(99):
                assert json.loads(path.read_text()) == [0] + [123456] * count
                file.append(",123456")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        file.close()
    assert json.loads(path.read_text()) == [0] + [123456] * 6
