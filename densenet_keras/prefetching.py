"""The one ordered thread map, which prepares the next inputs while the network is busy."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

# The cores that this process may use, which in a container can be fewer than the machine's.
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def prefetched[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int = CORES, threads: int = CORES
) -> Iterator[Result]:
    """`map`, in order, never more than `ahead` results in front of its reader."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        # A reader that gives up, as on Ctrl-C, does not wait for a slow request.
        pool.shutdown(wait=False, cancel_futures=True)
