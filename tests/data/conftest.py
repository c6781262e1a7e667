import av
import cv2
import numpy as np
import pytest


@pytest.fixture
def make_files(tmp_path):
    """Fill a folder from {path: content}. Images are 64×48, in the given grey level; an .mp4 has
    the given number of frames, each 20 levels brighter than the last."""

    def make(contents):
        for name, content in contents.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str | bytes):
                path.write_bytes(content.encode() if isinstance(content, str) else content)
            elif path.suffix.lower() == ".mp4":
                _write_video(path, content)
            else:
                cv2.imwrite(str(path), np.full((48, 64, 3), content, np.uint8))
        return tmp_path

    return make


def _write_video(path, length):
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("mpeg4", rate=30, width=64, height=48)
        for index in range(length):
            image = np.full((48, 64, 3), 20 * index, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode())
