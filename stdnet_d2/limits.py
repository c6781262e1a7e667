"""Sizes past which an input is taken for a mistake, and refused before it fills the memory."""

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
