"""Prometheus metrics under TF Serving's names, so that one dashboard fits both servers."""

import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

import numpy as np
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from densenet_keras.server.faults import as_fault
from densenet_keras.server.work_queue import WorkQueue

_MICROSECOND_BUCKETS = [1000 * 2**power for power in range(16)]


class Metrics:
    def __init__(self, model_name: str, queue: WorkQueue) -> None:
        self._model_name = model_name
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        # Not a Counter, which would add `_total` to the name.
        self._count = Gauge(
            ":tensorflow:serving:request_count",
            "Predict and Classify requests so far",
            ["model_name", "status"],
            registry=registry,
        )
        self._request_latency, self._runtime_latency = (
            Histogram(
                f":tensorflow:serving:{stage}_latency",
                f"Microseconds in the {stage}",
                ["model_name", "API", label],
                buckets=_MICROSECOND_BUCKETS,
                registry=registry,
            )
            for stage, label in [("request", "entrypoint"), ("runtime", "runtime")]
        )
        waiting = Gauge(
            "densenet_keras_queued_requests", "Requests waiting or running", registry=registry
        )
        waiting.set_function(lambda: queue.requests.used)
        self._answers = {
            key: Counter(
                f"densenet_keras_{key}_images",
                meaning,
                ["model_name", "version"],
                registry=registry,
            )
            for key, meaning in [
                (
                    "answered",
                    "Images whose answer says if it is unfamiliar or unsure",
                ),
                ("unfamiliar", "Images unlike those that the model learned from"),
                ("unsure", "Images whose answer falls short of the target precision"),
            ]
        }

    def count_answers(self, version: int, outputs: Mapping[str, np.ndarray]) -> None:
        """An answer with no flags is not counted, since it would dilute the unfamiliar share."""
        flags = {key: outputs[key] for key in ("unfamiliar", "unsure") if key in outputs}
        counts = {key: int(np.count_nonzero(rows)) for key, rows in flags.items()}
        if flags:
            counts["answered"] = max(rows.size for rows in flags.values())
        for key, count in counts.items():
            self._answers[key].labels(self._model_name, version).inc(count)

    @contextmanager
    def request(self, api: str, entrypoint: str) -> Iterator[None]:
        """Count and time a request. Any exception leaves as a Fault."""
        status = "CANCELLED"
        try:
            with self._timing(self._request_latency, api, entrypoint):
                yield
            status = "OK"
        except Exception as error:
            fault = as_fault(error)
            status = fault.code.name
            raise fault from None
        finally:
            self._count.labels(self._model_name, status).inc()

    def runtime(self, api: str) -> AbstractContextManager[None]:
        return self._timing(self._runtime_latency, api, "embedded")

    @contextmanager
    def _timing(self, histogram: Histogram, *labels: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        histogram.labels(self._model_name, *labels).observe((time.perf_counter() - start) * 1e6)

    def as_text(self) -> bytes:
        return generate_latest(self._registry)
