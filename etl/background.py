"""Work that mostly waits for a cluster can overlap with other work."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    """Do the work on a daemon thread, and not in an executor, since exit must not wait for a hung request."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """Yield each item while the next is being made. None must not be among them."""
    coming = in_background(lambda: next(items, None))
    while (item := coming.result()) is not None:
        coming = in_background(lambda: next(items, None))
        yield item
