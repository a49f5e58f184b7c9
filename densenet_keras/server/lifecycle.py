"""Starting the server, and stopping it without dropping a request."""

import errno
import re
import signal
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Self

from densenet_keras.errors import InputError
from densenet_keras.inference.runtime import require_precision
from densenet_keras.locations import require_versions
from densenet_keras.server.memory import trimming_heap
from densenet_keras.server.version_watcher import VersionWatcher
from densenet_keras.server.work_queue import WorkQueue


class Server:
    """Serves an export over TF Serving's REST and gRPC protocols, from background threads.

    `directory` is what `export` wrote; new versions are picked up. Port 0 picks a free port.
    `precision="bfloat16"` is faster on a processor that has it, and changes the scores slightly.

        with Server("models/photos") as server:
            print(Client(server.rest_url).predict(["leaf.jpg"]))
    """

    def __init__(
        self,
        directory: str | PathLike[str],
        *,
        name: str = "densenet",
        host: str = "127.0.0.1",
        rest_port: int = 8501,
        grpc_port: int = 8500,
        precision: str = "float32",
    ) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
            raise InputError(
                f"The model name {name!r} does not fit in a URL. "
                "Start with a letter or digit, and use only those, '_', '-' and '.'."
            )
        require_precision(precision)
        require_versions(directory)
        self.directory = Path(directory).absolute()
        self.name = name
        self.host = host
        self.rest_port = rest_port
        self.grpc_port = grpc_port
        self.precision = precision
        self._running: ExitStack | None = None
        self._stopped = threading.Event()
        self._stop_lock = threading.Lock()

    @property
    def page_url(self) -> str:
        return f"http://{self._reachable_at(self.rest_port)}/"

    @property
    def rest_url(self) -> str:
        return f"{self.page_url}v1/models/{self.name}"

    @property
    def grpc_url(self) -> str:
        return f"grpc://{self._reachable_at(self.grpc_port)}/{self.name}"

    def _reachable_at(self, port: int) -> str:
        loopback = {"0.0.0.0": "127.0.0.1", "::": "::1"}
        return _address(loopback.get(self.host, self.host), port)

    def start(self) -> Self:
        """Load and warm the model, then open both ports."""
        if self._running:
            return self
        # Try the ports before the slow part, but open them only when they can answer.
        with (
            _listen(self.host, self.rest_port, "REST"),
            _listen(self.host, self.grpc_port, "gRPC") as trial,
        ):
            numeric_host = trial.getsockname()[0]

        # These import TensorFlow.
        from densenet_keras.server.grpc_server import GrpcServer
        from densenet_keras.server.http_server import HttpServer
        from densenet_keras.server.service import ModelService

        with ExitStack() as running:
            versions = VersionWatcher(self.directory, self.precision)
            running.callback(versions.close)
            queue = WorkQueue()
            running.callback(queue.close)
            running.enter_context(trimming_heap(queue.is_idle))
            service = ModelService(self.name, versions, queue)
            listener = running.enter_context(_listen(self.host, self.rest_port, "REST"))
            try:
                grpc_server = GrpcServer(service, _address(numeric_host, self.grpc_port))
            except RuntimeError:
                raise _busy(self.host, self.grpc_port, "gRPC") from None
            self.rest_port, self.grpc_port = listener.getsockname()[1], grpc_server.port
            running.callback(_stop_together, grpc_server.stop, HttpServer(service, listener).stop)
            self._running = running.pop_all()
        self._stopped.clear()
        return self

    def stop(self) -> None:
        """Close the ports, give the requests in flight 25 seconds, and free the model."""
        with self._stop_lock:
            running, self._running = self._running, None
            if running:
                running.close()
        self._stopped.set()

    def wait(self) -> None:
        """Serve until SIGTERM, SIGINT or `stop()`, and then drain."""
        received: list[int] = []
        with ExitStack() as handlers:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGTERM, signal.SIGINT):
                    previous = signal.signal(number, lambda got, _: received.append(got))
                    handlers.callback(signal.signal, number, previous)
            # A signal may land on any thread, and then does not wake this one.
            while self._running and not received:
                self._stopped.wait(0.1)
        self.stop()  # With the old handlers back, a second signal ends the wait.

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()


def _stop_together(*stops: Callable[[], None]) -> None:
    with ThreadPoolExecutor() as threads:
        for stopping in [threads.submit(stop) for stop in stops]:
            stopping.result()


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _listen(host: str, port: int, protocol: str) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"The {protocol} port must be from 0 to 65535, not {port}.")
    if not host:  # The socket library would read it as every address.
        raise InputError("The host is empty. Use 127.0.0.1, or 0.0.0.0 to let other machines in.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise _busy(host, port, protocol) from None
        raise InputError(
            f"Cannot listen on {_address(host, port)}: {error.strerror}. "
            "Give an address of this machine, and a port above 1023."
        ) from None


def _busy(host: str, port: int, protocol: str) -> InputError:
    return InputError(
        f"Port {port} on {host} is already in use. Stop the program that has it, "
        f"or choose another with --{protocol.lower()}-port."
    )
