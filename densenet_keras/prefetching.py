"""Preparing the next inputs in threads while the network is busy."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_THREADS = min(os.cpu_count() or 1, 8)


def prefetched(
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int = _THREADS
) -> Iterator[Result]:
    """`map`, in order, never more than `ahead` results in front of its reader."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
