"""The one bounded queue that REST and gRPC requests wait in, and the turns that they take."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Literal

from densenet_keras.server import limits
from densenet_keras.server.faults import Fault, as_fault, busy

type Step = Literal["parse", "run", "large image"]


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
                raise busy(f"its queue is limited to {self._description}")
            self.used += amount

    def give_back(self, amount: int) -> None:
        with self._lock:
            self.used -= amount


class WorkQueue:
    """Requests never share a run, so a bad image fails no request but its own."""

    def __init__(self) -> None:
        self.requests = Budget(limits.MAX_QUEUED_REQUESTS, f"{limits.MAX_QUEUED_REQUESTS} requests")
        self.bytes = Budget(limits.MAX_QUEUED_BYTES, f"{limits.MAX_QUEUED_BYTES // limits.MIB} MiB")
        self._workers = ThreadPoolExecutor(limits.WORKERS, thread_name_prefix="densenet-worker")
        self._this_worker = threading.local()
        self._places: dict[Step, threading.Semaphore] = {
            # Parsing JSON holds the interpreter's lock, so a second at once would be no faster.
            "parse": threading.Semaphore(1),
            "run": threading.Semaphore(limits.RUNS_AT_ONCE),
            "large image": threading.Semaphore(1),
        }

    def is_idle(self) -> bool:
        return not (self.requests.used or self.bytes.used)

    def submit[Reply](self, answer: Callable[[bytes], Reply], body: bytes) -> Future[Reply]:
        """Queue `answer(body)`. Cancelling the future, when its client leaves, stops the work."""
        self.requests.take(1)
        try:
            self.bytes.take(len(body))
        except Fault:
            self.requests.give_back(1)
            raise
        # The executor keeps cancelled work until its turn comes; that must not keep the body.
        held = [body]

        def release(_: Future[None]) -> None:
            self.bytes.give_back(len(held.pop()))
            self.requests.give_back(1)

        # Unlike the executor's own future, this one can still be cancelled while the work runs.
        reply: Future[Reply] = Future()
        work = self._workers.submit(self._answer, lambda: answer(held[0]), reply)
        work.add_done_callback(release)
        reply.add_done_callback(lambda _: work.cancel())
        return reply

    def _answer[Reply](self, answer: Callable[[], Reply], reply: Future[Reply]) -> None:
        self._this_worker.reply = reply
        try:
            reply.set_result(answer())
        except Exception as error:
            if not reply.cancelled():
                with suppress(InvalidStateError):  # The client left this very moment.
                    reply.set_exception(as_fault(error))
        finally:
            del self._this_worker.reply

    @contextmanager
    def turn(self, step: Step) -> Iterator[None]:
        """In a worker: wait for room to take a costly step. Raises if the client has left."""
        places, reply = self._places[step], self._this_worker.reply
        while not places.acquire(timeout=0.05):
            if reply.cancelled():
                raise CancelledError
        try:
            if reply.cancelled():
                raise CancelledError
            yield
        finally:
            places.release()

    def close(self) -> None:
        """Does not wait: by now every client has its answer, or has been cut off."""
        self._workers.shutdown(wait=False, cancel_futures=True)
