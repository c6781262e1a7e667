"""Work beside the model: codecs release the GIL, so they run while it does."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
_DEPTH = 3  # frames in flight; more would only hold memory


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items and errors, made a little earlier in another thread."""
    with ThreadPoolExecutor(1) as pool:
        pending = deque(pool.submit(next, items, None) for _ in range(_DEPTH))
        while (item := pending.popleft().result()) is not None:
            pending.append(pool.submit(next, items, None))
            yield item


@contextmanager
def trailing(work: Callable[..., None]) -> Iterator[Callable[..., None]]:
    """Yield `work`, made to run in another thread, in order. The block's end waits for it."""
    pending: deque[Future] = deque()

    def submit(*arguments: object) -> None:
        pending.append(pool.submit(work, *arguments))
        if len(pending) > _DEPTH:
            pending.popleft().result()

    with ThreadPoolExecutor(1) as pool:
        yield submit
        for future in pending:
            future.result()
