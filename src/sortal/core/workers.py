"""Spreading work over the cores that the process may use, and showing its progress."""

import itertools
import logging
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

log = logging.getLogger("sortal")
_silencers: list[object] = []
log.addFilter(lambda record: record.levelno > logging.INFO or not _silencers)


@cache
def usable_cores() -> int:
    """The cores left by affinity masks, container quotas and batch schedulers."""
    from joblib import cpu_count

    return int(cpu_count())


def blas_threads(count: int | None = None) -> AbstractContextManager[object]:
    """Bound the threads of matrix products, which ignore a container's quota by themselves."""
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[object] = threadpool_limits(count or usable_cores(), "blas")
    return limits


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order, with only a few items in flight, so memory stays flat.

    Threads suffice because decoding and ONNX Runtime release the interpreter lock, and unlike
    processes they need no main guard in the user's script.
    """
    items = iter(items)
    first = list(itertools.islice(items, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    pool = ThreadPoolExecutor(usable_cores())
    waiting: deque[Future[Result]] = deque()
    try:
        for item in itertools.chain(first, items):
            waiting.append(pool.submit(work, item))
            while waiting and (len(waiting) > 8 * usable_cores() or waiting[0].done()):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Consecutive lists of `size` items; the last may be shorter."""
    items = iter(items)
    while batch := list(itertools.islice(items, size)):
        yield batch


def progress(items: Iterable[Item], title: str, total: int | None = None) -> Iterator[Item]:
    """Show progress and time left on standard error, once a task has run for a second."""
    if total == 1 or _silencers:
        yield from items
        return
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}% {bar:20} {n:,}/{total:,}, {remaining} left"
    yield from tqdm(
        items,
        desc=title,
        total=total,
        delay=1,
        leave=False,
        smoothing=0.05,
        mininterval=0.2 if sys.stderr.isatty() else 5,  # Keeps the logs of batch jobs short.
        bar_format=layout if total else "{desc}: {n:,}",
    )


@contextmanager
def quiet() -> Iterator[None]:
    """Within this, no thread shows progress or remarks. Warnings still show."""
    _silencers.append(None)
    try:
        yield
    finally:
        _silencers.pop()


def quietly(steps: Iterator[Item]) -> Iterator[Item]:
    """Take each step without its own progress and remarks, for a task that shows its own."""
    while True:
        try:
            with quiet():
                step = next(steps)
        except StopIteration:
            return
        yield step
