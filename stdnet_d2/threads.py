"""Work side by side in threads, in order. Codecs, OpenCV and the runtimes release the GIL."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import repeat, takewhile
from pathlib import Path
from typing import Any

_DEPTH = 2  # items in flight; more would only hold memory
_END: Any = object()


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may keep busy, under its affinity and a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for files in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:  # v2 and v1
        with suppress(OSError, ValueError):  # no such file, or the quota is "max"
            quota, period = (int(n) for f in files for n in (cgroup / f).read_text().split())
            if quota > 0:
                return min(cores or 1, math.ceil(quota / period))
    return cores or 1


def ordered_map[T, R](
    work: Callable[[T], R], items: Iterable[T], threads: int, depth: int | None = None
) -> Iterator[R]:
    """`map(work, items)` on `threads` threads, at most `depth` items (or `threads`) ahead.

    `items` is read in the caller's thread. If it fails, the results before that still come first.
    """
    pending: deque[Future[R]] = deque()
    source, fault = iter(items), None
    pool = ThreadPoolExecutor(threads)
    try:
        while True:
            try:
                item = next(source)
            except StopIteration:
                break
            except Exception as error:
                fault = error
                break
            pending.append(pool.submit(work, item))
            if len(pending) > (depth or threads):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
        if fault:
            raise fault
    finally:
        # The garbage collector may run this in any thread, where waiting could be for good.
        pool.shutdown(wait=False, cancel_futures=True)


def read_ahead[T](items: Iterable[T], depth: int = _DEPTH) -> Iterator[T]:
    """The same items and errors, made a little earlier in another thread."""
    made = ordered_map(lambda source: next(source, _END), repeat(iter(items)), 1, depth)
    yield from takewhile(lambda item: item is not _END, made)


@contextmanager
def trailing(work: Callable[..., None], depth: int = _DEPTH) -> Iterator[Callable[..., None]]:
    """Yield `work`, made to run in another thread, in order. The block's end waits for it."""
    pending: deque[Future] = deque()

    def submit(*arguments: object) -> None:
        pending.append(pool.submit(work, *arguments))
        if len(pending) > depth:
            pending.popleft().result()

    with ThreadPoolExecutor(1) as pool:
        yield submit
        for future in pending:
            future.result()
