"""The HTTP port: uploads, the REST routes, the page and the metrics."""

import asyncio
import socket
import threading
from contextlib import suppress
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from densenet_keras.client.transport import VERSION_HEADER
from densenet_keras.server import limits, page, rest_calls
from densenet_keras.server.faults import Fault, too_large, too_slow
from densenet_keras.server.service import ModelService

METRICS_PATH = "/monitoring/prometheus/metrics"


class HttpServer:
    """Serves from an event loop in a thread of its own, so that it also works in a notebook."""

    def __init__(self, service: ModelService, listener: socket.socket) -> None:
        self._service = service
        self._page = page.render(service.name)
        self._active: set[asyncio.Task] = set()
        self._stopping = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=self._loop.run_until_complete,
            args=[self._serve(listener)],
            name="densenet-http",
            daemon=True,
        )
        self._thread.start()

    def stop(self) -> None:
        """Refuse new connections, and return when the requests in flight are answered."""
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()
        self._loop.close()

    async def _serve(self, listener: socket.socket) -> None:
        app = web.Application(middlewares=[self._supervise])
        app.router.add_get("/", self._show_page)
        app.router.add_get(METRICS_PATH, self._show_metrics)
        app.router.add_route("*", "/{prefix:[vV]1}/{rest:.*}", self._call)
        runner = web.AppRunner(
            app,
            access_log=None,
            auto_decompress=False,  # Workers inflate, which keeps a gzip bomb off this loop.
            handler_cancellation=True,
            keepalive_timeout=limits.IDLE_CONNECTION_SECONDS,
            shutdown_timeout=0.5,
        )
        await runner.setup()
        site = web.SockSite(runner, listener, backlog=4 * limits.MAX_QUEUED_REQUESTS)
        await site.start()
        await self._stopping.wait()
        await site.stop()
        # aiohttp's own shutdown stops reading at once, which would strand half-sent uploads.
        with suppress(TimeoutError):
            async with asyncio.timeout(limits.DRAIN_SECONDS):
                while self._active:
                    await asyncio.wait(self._active)
        await runner.cleanup()

    @web.middleware
    async def _supervise(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if task := asyncio.current_task():
            self._active.add(task)
            task.add_done_callback(self._active.discard)
        try:
            response = await handler(request)
        except Fault as fault:
            fault.release_request()
            response = web.json_response({"error": str(fault)}, status=fault.http_status)
        if self._stopping.is_set():
            response.force_close()
        return response

    async def _show_page(self, _: web.Request) -> web.Response:
        headers = {"Content-Security-Policy": page.POLICY}
        return web.Response(text=self._page, content_type="text/html", headers=headers)

    async def _show_metrics(self, _: web.Request) -> web.Response:
        return web.Response(body=self._service.metrics.as_text(), content_type="text/plain")

    async def _call(self, request: web.Request) -> web.Response:
        if request.method == "OPTIONS":  # With no CORS headers, so other sites' pages are refused.
            return web.Response(status=200 if "://" in request.headers.get("Origin", "") else 400)
        service = self._service
        wanted, call = rest_calls.parse_url(request.method, request.raw_path)
        if call == "status":
            return web.json_response(rest_calls.status(service, wanted))
        if call == "metadata":
            return web.json_response(rest_calls.metadata(service, wanted))
        if call == "spec":
            spec = await asyncio.to_thread(service.public_spec, service.find(wanted))
            return web.json_response(text=spec)
        if request.content_type == page.PHOTO_TYPE:
            answer = partial(page.answer, service, wanted)
        else:
            zipped = request.headers.get("Content-Encoding", "").lower() == "gzip"
            method = rest_calls.predict if call == "predict" else rest_calls.classify
            answer = partial(method, service, wanted, zipped)
        with service.metrics.request(call, "REST"):
            reply = service.queue.submit(answer, await self._receive(request))
            text, version = await asyncio.wrap_future(reply)
            return web.json_response(text=text, headers={VERSION_HEADER: str(version)})

    async def _receive(self, request: web.Request) -> bytes:
        """Read the body. A slow client holds no place in the queue, only the bytes it has sent."""
        if (request.content_length or 0) > limits.MAX_BODY_BYTES:
            raise too_large("The body")
        budget = self._service.queue.bytes
        chunks, size = [], 0
        try:
            async with asyncio.timeout(limits.UPLOAD_SECONDS):
                async for chunk in request.content.iter_any():
                    budget.take(len(chunk))
                    chunks.append(chunk)
                    size += len(chunk)
                    if size > limits.MAX_BODY_BYTES:
                        raise too_large("The body")
            return b"".join(chunks)
        except TimeoutError:
            raise too_slow() from None
        except (web.RequestPayloadError, ConnectionError) as error:
            raise Fault(f"The upload broke off: {error}") from None
        finally:
            chunks.clear()  # A cancelled task's traceback would keep them.
            budget.give_back(size)
