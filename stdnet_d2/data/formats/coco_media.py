"""Finding the images and videos that a COCO file names."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from os.path import isdir, isfile
from pathlib import Path

from ...video.frame_files import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from ...video.frames import FrameSource, ImageFiles
from ...video.video_file import VideoFile
from ..parsing.folders import files, find, locate, stays_near, video_files


class Media:
    """File names are looked up under each of `roots`, and must stay near `label_file`, if given."""

    def __init__(self, roots: Sequence[Path], label_file: Path | None = None) -> None:
        self.roots = list(filter(isdir, dict.fromkeys(roots)))
        self.label_file = label_file
        self._footage = {p.stem: p for r in reversed(self.roots) for p in video_files(r)}
        self._uses: Counter[str] = Counter()
        self._series: dict[Path, dict[str, dict[int, Path]]] = {}

    @classmethod
    def near(cls, file: Path) -> "Media":
        """Where datasets keep media; instances_val2017.json belongs with val2017/, for one."""
        here, split = file.absolute().parent, file.stem.rpartition("_")[2]
        inner = (split, f"images/{split}", file.stem, "", "images", "frames", "sequences", "videos")
        return cls([base / folder for base in (here, here.parent) for folder in inner], file)

    def expect(self, names: Sequence[str]) -> None:
        """Take note of all the image names in the file."""
        self._uses.update(name.rpartition("/")[2] for name in names)

    def image(self, name: str) -> Path | None:
        if folder := self._folder_of([name], self.roots):
            return find(folder, name)
        # Label Studio writes the paths of its own storage.
        moved = locate(name, self.roots) if self._uses[name.rpartition("/")[2]] == 1 else None
        return moved if moved and _is_image(moved) else None

    def frames(self, title: str, video_file: str, names: Mapping[int, str]) -> FrameSource | None:
        """All frames of a video, of which the file lists those in `names`."""
        own = [root / title for root in self.roots if self._is_allowed(root, title)]
        if folder := self._folder_of([names[frame] for frame in sorted(names)], self.roots + own):
            listed = {frame: find(folder, name) for frame, name in names.items()}
            return ImageFiles(self._unlisted_frames(listed) | listed)
        named = (root / video_file for root in self.roots if self._is_allowed(root, video_file))
        path = next(filter(isfile, named), self._footage.get(Path(video_file).name))
        return VideoFile(path) if path else None

    def _folder_of(self, names: Sequence[str], folders: Sequence[Path]) -> Path | None:
        # Two probes, so that one missing image does not hide the rest.
        for probe in dict.fromkeys([names[0], names[-1]]):
            for folder in folders:
                is_here = _is_image(find(folder, probe))
                if is_here and all(self._is_allowed(folder, name) for name in names):
                    return folder
        return None

    def _is_allowed(self, folder: Path, name: str) -> bool:
        plain = ".." not in name and ":" not in name and name[:1] != "/"  # nearly all, and quick
        return plain or self.label_file is None or stays_near(folder / name, self.label_file)

    def _unlisted_frames(self, listed: Mapping[int, Path]) -> dict[int, Path]:
        """The images named like the listed ones, where their numbers keep step with the frames."""
        counted = {frame: _counted(path) for frame, path in listed.items()}
        patterns = {
            (listed[frame].parent, words, n - frame) for frame, (words, n) in counted.items()
        }
        if len(patterns) > 1:
            return {}
        folder, words, offset = patterns.pop()
        if folder not in self._series:
            self._series[folder] = defaultdict(dict)
            for path in files(folder, *IMAGE_SUFFIXES):
                wording, number = _counted(path)
                self._series[folder][wording][number] = path
        series = self._series[folder][words]
        # Where videos share a folder, their count may run on, and only the listed stretch is sure.
        is_shared = folder in self.roots and self._uses.total() > len(listed)
        numbers = range(min(listed) + offset, max(listed) + offset) if is_shared else series
        return {n - offset: series[n] for n in numbers if n in series and n >= offset}


def _is_image(path: Path) -> bool:
    return isfile(path) and path.suffix.lower() not in VIDEO_SUFFIXES


def _counted(path: Path) -> tuple[str, int]:
    """A name without its last number, and that number."""
    found = re.fullmatch(r"(.*?)([0-9]{1,18})([^0-9]*)", path.stem)
    return (f"{found[1]}/{found[3]}", int(found[2])) if found else (path.stem, 0)
