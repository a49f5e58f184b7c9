"""The one bounded queue that REST and gRPC requests wait in."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from grpc import StatusCode

from densenet_keras.server import limits
from densenet_keras.server.faults import Fault
from densenet_keras.server.memory import trim_heap

# TensorFlow spreads each run over the cores. A few at once fill the gaps between its operations;
# more would only add memory. Requests never share a run, so a bad image fails its own alone.
WORKERS = 4
# When the queue empties after this much traffic, its memory is worth returning.
_TRIM_AFTER_BYTES = 256 * limits.MIB

Reply = TypeVar("Reply")


class Budget:
    """A quantity that requests borrow, and that refuses rather than waits when it runs out."""

    def __init__(self, capacity: int, description: str) -> None:
        self._capacity = capacity
        self._description = description
        self._lock = threading.Lock()
        self.used = 0

    def take(self, amount: int) -> None:
        with self._lock:
            if self.used + amount > self._capacity:
                raise Fault(
                    f"The server is busy: its queue is limited to {self._description}. "
                    "Try again shortly.",
                    StatusCode.RESOURCE_EXHAUSTED,
                )
            self.used += amount

    def give_back(self, amount: int) -> None:
        with self._lock:
            self.used -= amount


class WorkQueue:
    def __init__(self) -> None:
        self.requests = Budget(limits.MAX_QUEUED_REQUESTS, f"{limits.MAX_QUEUED_REQUESTS} requests")
        self.bytes = Budget(limits.MAX_QUEUED_BYTES, f"{limits.MAX_QUEUED_BYTES // limits.MIB} MiB")
        self._workers = ThreadPoolExecutor(WORKERS, thread_name_prefix="densenet-worker")
        self._bytes_since_trim = 0

    def submit(self, answer: Callable[[bytes], Reply], body: bytes) -> Future[Reply]:
        """Queue `answer(body)`. Cancel the future if its client leaves."""
        # The executor keeps cancelled work until its turn comes; that must not keep the body.
        held = [body]

        def release(_: Future[Reply]) -> None:
            size = len(held.pop())
            self.bytes.give_back(size)
            self.requests.give_back(1)
            self._bytes_since_trim += size
            if self._bytes_since_trim > _TRIM_AFTER_BYTES and not self.requests.used:
                self._bytes_since_trim = 0
                trim_heap()

        self.requests.take(1)
        try:
            self.bytes.take(len(body))
        except Fault:
            self.requests.give_back(1)
            raise
        future = self._workers.submit(lambda: answer(held[0]))
        future.add_done_callback(release)
        return future

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)
