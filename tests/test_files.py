import os

from stdnet_d2.files import atomic_path


def test_a_pipe_is_written_to_and_a_link_is_followed(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    (tmp_path / "link").symlink_to("file")
    for name in "pipe", "link":
        with atomic_path(tmp_path / name) as scratch:
            scratch.write_text(name)
    assert os.read(reader, 9) == b"pipe" and (tmp_path / "file").read_text() == "link"
    os.close(reader)
