"""Sizes past which an input is taken for a mistake, and refused before it fills the memory."""

import re

from .errors import InputError

MAX_SIDE = 16_384
MAX_PIXELS = 80_000_000  # 8K video has 33 million
MAX_FRAME = 10**7  # 92 hours at 30 frames a second; a larger number is a misread column
MAX_CLASS = 100_000
MAX_FILE_BYTES = 2 << 30  # label and result files
MAX_SETTINGS_BYTES = 1 << 20  # class lists, YAML and INI files
FRAME_LIMITS = f"{MAX_SIDE:,} px a side and {MAX_PIXELS // 10**6} megapixels"


def oversize(width: int, height: int) -> str | None:
    """What is wrong with a frame of this size, if it is too large."""
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        return f"a frame of {width}×{height} is past the limit of {FRAME_LIMITS}"
    return None


def is_out_of_memory(error: BaseException) -> bool:
    """OpenCV, ONNX Runtime, OpenVINO and PyTorch each say so in an error of their own."""
    words = r"out of memory|Insufficient memory|bad.alloc|(Failed to|can't) allocate|new thread"
    is_foreign = not isinstance(error, InputError | OSError)  # ours quote the user's file names
    return isinstance(error, MemoryError) or (is_foreign and bool(re.search(words, str(error))))
