"""The stage after the linker: it gathers each track's evidence, and renames its boxes."""

from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from ..structures import BoxTable
from .blobs import BLOB
from .namer import Namer
from .traits import HOP, WINDOW, frames_apart, traits_of

_DETECTOR_LEAD = 0.5  # logits, for the class that the detector voted for: it sees size and colour
_CLEAR = 0.55  # the probability from which a track has a name
_HINDSIGHT = 120  # frames of a recording that wait, so that a late track is seen before it is named
_FORGOTTEN = 600  # frames without a box; more than any gap within a track

_Linked = list[tuple[int, BoxTable]]


@dataclass
class _Track:
    logits: np.ndarray  # summed over its windows
    windows: int = 0
    blobs: list[bytes] = field(default_factory=list)  # of the window that is filling
    frames: list[int] = field(default_factory=list)
    last_seen: int = 0
    name: int | None = None  # once it is final


class TrackNames:
    """One video's. A recorded track keeps one name; a live one has the best so far."""

    def __init__(self, namer: Namer, fps: float, live: bool, unclear_class: int | None) -> None:
        self._namer, self._fps, self._live, self._unclear = namer, fps, live, unclear_class
        self._tracks: dict[int, _Track] = {}
        self._unlinked: deque[np.ndarray] = deque()
        self._waiting: deque[tuple[int, BoxTable]] = deque()
        self._count = 0

    def push(self, blobs: np.ndarray, linked: _Linked) -> _Linked:
        """The frames that are now final.

        Args:
            blobs: of the detections that the linker was just given.
            linked: what it returned, with each frame's detections first and in their order.
        """
        self._unlinked.append(blobs)
        return self._named(linked, keep=0 if self._live else _HINDSIGHT) if linked else []

    def finish(self, linked: _Linked) -> _Linked:
        return self._named(linked, keep=0)

    def _named(self, linked: _Linked, keep: int) -> _Linked:
        windows = []
        for number, boxes in linked:
            windows += self._watch(number, boxes.track, self._unlinked.popleft())
        if windows:
            self._weigh(*zip(*windows, strict=True))
        self._waiting += linked
        due = [self._waiting.popleft() for _ in range(len(self._waiting) - keep)]
        named = [(number, self._renamed(boxes)) for number, boxes in due]
        since = self._count - _FORGOTTEN
        self._tracks = {i: track for i, track in self._tracks.items() if track.last_seen > since}
        return named

    def _watch(
        self, number: int, ids: np.ndarray, blobs: np.ndarray
    ) -> list[tuple[_Track, bytes, list[int]]]:
        """Note one frame's sightings. Returns the windows that they fill."""
        self._count += 1
        full, due = [], number - frames_apart(self._fps)
        for row in np.flatnonzero(ids >= 0).tolist():
            if (track := self._tracks.get(ids[row])) is None:
                track = self._tracks[ids[row]] = _Track(np.zeros(self._namer.weights.shape[1]))
            track.last_seen = self._count
            is_wanted = track.name is None and (not track.frames or track.frames[-1] <= due)
            if is_wanted and row < len(blobs):
                track.blobs.append(blobs[row].tobytes())
                track.frames.append(number)
                if len(track.frames) == WINDOW:
                    full.append((track, b"".join(track.blobs), track.frames))
                    track.blobs, track.frames = track.blobs[HOP:], track.frames[HOP:]
        return full

    def _weigh(
        self, tracks: tuple[_Track, ...], blobs: tuple[bytes, ...], frames: tuple[list[int], ...]
    ) -> None:
        windows = np.frombuffer(b"".join(blobs), BLOB).reshape(-1, WINDOW)
        traits = traits_of(windows, np.array(frames), self._fps)
        for track, logits in zip(tracks, self._namer.logits(traits), strict=True):
            track.logits += logits
            track.windows += 1

    def _renamed(self, boxes: BoxTable) -> BoxTable:
        names = boxes.class_id.copy()
        for row in np.flatnonzero(boxes.track >= 0).tolist():
            track = self._tracks[boxes.track[row]]
            names[row] = self._name(track, names[row]) if track.name is None else track.name
            track.name = None if self._live else names[row]
        return replace(boxes, class_id=names)

    def _name(self, track: _Track, voted: int) -> int:
        # The mean, since a track's windows repeat each other's mistakes.
        logits = track.logits / max(track.windows, 1)
        if voted < len(logits):  # else the vote was split
            logits[voted] += _DETECTOR_LEAD
        is_clear = 1 / np.exp(logits - logits.max()).sum() >= _CLEAR
        return int(logits.argmax()) if is_clear or self._unclear is None else self._unclear
