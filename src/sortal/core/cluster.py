"""The executor: the same calls run here, or on a Dask cluster that the user names."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import chain
from typing import Any

from sortal.core.errors import SortalError, needing_extra
from sortal.core.workers import Item, Result, batches, parallel_map

_CONNECT_SECONDS = 10
_BATCH = 16
_JOBS_PER_THREAD, _RECOUNT_SECONDS = 4, 1
_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within this, `spread` and `spread_calls` use the scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    with needing_extra("cluster", "--cluster"):
        from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SortalError(
            f"Cannot reach a Dask scheduler at {address}. Start one, and give the address it "
            "prints."
        ) from error
    token = _client.set(client)
    try:
        yield
    finally:
        _client.reset(token)
        client.close()


def spread(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Many small jobs, with their results in order. `work` and the items must pickle."""
    if _client.get() is None:
        return parallel_map(work, items)
    return chain.from_iterable(_submit((work, batch) for batch in batches(items, _BATCH)))


def spread_calls(calls: Iterable[tuple[Callable[[Item], Result], Item]]) -> Iterator[Result]:
    """Large jobs, with their results in order. Here they take turns, as each uses all cores."""
    if _client.get() is None:
        return (work(item) for work, item in calls)
    return chain.from_iterable(_submit((work, [item]) for work, item in calls))


def _apply(work: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return [work(item) for item in items]


def _submit(calls: Iterable[tuple[Any, list[Any]]]) -> Iterator[list[Any]]:
    """Dask runs a dead worker's jobs again elsewhere, and each result is taken once."""
    import cloudpickle

    client, waiting = _client.get(), deque[Any]()
    latest, sent = None, None
    for work, items in calls:
        if work is not latest:  # As a job rather than scattered data, so that it outlives a worker.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                latest, sent = (
                    work,
                    client.submit(cloudpickle.loads, cloudpickle.dumps(work), pure=False),
                )
        waiting.append(client.submit(_apply, sent, items, pure=False))
        while _must_take_first(waiting):
            yield _result(waiting.popleft())
    while waiting:
        yield _result(waiting.popleft())


def _must_take_first(waiting: deque[Any]) -> bool:
    """Wait for the oldest job, or for room: a batch system's workers arrive late, one by one."""
    while len(waiting) > _JOBS_PER_THREAD:
        if waiting[0].done():
            return True
        with _cluster_failures():
            if len(waiting) <= _JOBS_PER_THREAD * capacity():
                break
            with suppress(TimeoutError):
                waiting[0].exception(timeout=_RECOUNT_SECONDS)  # Waits, and fetches no result.
    return False


def _result(future: Any) -> Any:
    with _cluster_failures():
        return future.result()


@contextmanager
def _cluster_failures() -> Iterator[None]:
    try:
        yield
    except SortalError:
        raise
    except Exception as error:  # Whatever a worker raised, or the loss of the scheduler.
        raise SortalError(
            f"The cluster failed ({type(error).__name__}: {str(error)[:150]}). "
            "Workers need this version of Sortal, and the same paths as this machine."
        ) from error


def capacity() -> int:
    """How many large jobs can run at once."""
    return 1 if _client.get() is None else max(1, sum(_client.get().nthreads().values()))
