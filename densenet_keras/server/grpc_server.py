"""The gRPC port: PredictionService, ModelService and health checks."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message
from google.protobuf.wrappers_pb2 import StringValue
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from tensorflow_serving.apis.classification_pb2 import ClassificationRequest
from tensorflow_serving.apis.get_model_metadata_pb2 import (
    GetModelMetadataRequest,
    GetModelMetadataResponse,
)
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from densenet_keras.client.transport import SPEC_FIELD
from densenet_keras.inference.runtime import DEFAULT_SIGNATURE, Signature
from densenet_keras.server import limits, proto_tensors
from densenet_keras.server.faults import SEND_PIXELS, Fault, busy, too_slow
from densenet_keras.server.service import ModelService

# A call holds a thread while it waits. The spare ones answer status checks when the queue is full.
_THREADS = limits.MAX_QUEUED_REQUESTS + 64
_OPTIONS = [
    ("grpc.max_receive_message_length", limits.MAX_BODY_BYTES),
    # By default a second server would share the port silently, and get half of the calls.
    ("grpc.so_reuseport", 0),
    # One connection cannot take every thread, and pings find the clients that have vanished.
    ("grpc.max_concurrent_streams", _THREADS // 2),
    ("grpc.keepalive_time_ms", limits.IDLE_CONNECTION_SECONDS * 1000),
    # Flow control holds a message back at its sender, all but this much, until it is read.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", limits.MIB // 2),
]
# If no upload has ended for this long, slow senders hold every place. A call that is waiting for
# one is then served if its message arrives at once, which cannot pile up memory either.
_STALLED_SECONDS = 2
_AT_ONCE_SECONDS = 0.2

type Call = Callable[[bytes], bytes]


class GrpcServer:
    def __init__(self, service: ModelService, address: str) -> None:
        self._service = service
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="densenet-grpc")
        self._readers = ThreadPoolExecutor(_THREADS, thread_name_prefix="densenet-upload")
        self._uploads = threading.Semaphore(limits.GRPC_UPLOADS_AT_ONCE)
        self._last_upload_ended = 0.0
        self._server = grpc.server(
            self._threads, options=_OPTIONS, maximum_concurrent_rpcs=_THREADS
        )
        self._health = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        self._add_service(
            "PredictionService",
            Predict=partial(self._queue, "Predict", _call(PredictRequest, self._predict)),
            Classify=partial(
                self._queue, "Classify", _call(ClassificationRequest, service.classify)
            ),
            GetModelMetadata=partial(self._at_once, _call(GetModelMetadataRequest, self._metadata)),
        )
        status = _call(GetModelStatusRequest, lambda request: service.status(request.model_spec))
        self._add_service("ModelService", GetModelStatus=partial(self._at_once, status))
        self.port: int = self._server.add_insecure_port(address)
        self._server.start()

    def stop(self) -> None:
        """Refuse new calls, and return when those in flight are answered."""
        self._health.enter_graceful_shutdown()
        self._server.stop(limits.DRAIN_SECONDS).wait()
        self._threads.shutdown(wait=False)
        self._readers.shutdown(wait=False)

    def _add_service(self, name: str, **methods: Callable[..., bytes]) -> None:
        # On the wire a unary call is a stream of one message. This way we choose when to read it.
        handlers = {
            method: grpc.stream_unary_rpc_method_handler(partial(_report_faults, handle))
            for method, handle in methods.items()
        }
        full_name = f"tensorflow.serving.{name}"
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(full_name, handlers)]
        )
        for known_as in (name, full_name):
            self._health.set(known_as, health_pb2.HealthCheckResponse.SERVING)

    def _receive(self, messages: Iterator[bytes]) -> bytes:
        has_place = self._wait_for_place()
        try:
            upload = self._readers.submit(next, messages, b"")
            return upload.result(limits.UPLOAD_SECONDS if has_place else _AT_ONCE_SECONDS)
        except TimeoutError:
            raise too_slow() if has_place else busy("it is receiving other uploads") from None
        except grpc.RpcError:
            raise Fault("The upload broke off.", grpc.StatusCode.CANCELLED) from None
        finally:
            if has_place:
                self._last_upload_ended = time.monotonic()
                self._uploads.release()

    def _wait_for_place(self) -> bool:
        while not self._uploads.acquire(timeout=_STALLED_SECONDS):
            if time.monotonic() > self._last_upload_ended + _STALLED_SECONDS:
                return False
        return True

    def _at_once(self, call: Call, messages: Iterator[bytes], _: grpc.ServicerContext) -> bytes:
        return call(self._receive(messages))

    def _queue(
        self, api: str, call: Call, messages: Iterator[bytes], context: grpc.ServicerContext
    ) -> bytes:
        with self._service.metrics.request(api, "GRPC"):
            reply = self._service.queue.submit(call, self._receive(messages))
            if not context.add_callback(reply.cancel):
                reply.cancel()
            try:
                return reply.result()
            except CancelledError:
                raise Fault("The client stopped waiting.", grpc.StatusCode.CANCELLED) from None

    def _predict(self, request: PredictRequest) -> PredictResponse:
        loaded = self._service.find(request.model_spec)
        name = request.model_spec.signature_name or DEFAULT_SIGNATURE
        signature = loaded.runtime.signatures.get(name)
        if signature is None:
            message = f'Serving signature key "{name}" not found.'
            raise Fault(message, grpc.StatusCode.FAILED_PRECONDITION)
        _check_keys(request, signature)
        inputs = {
            key: proto_tensors.read_tensor(key, request.inputs[key], info)
            for key, info in signature.inputs.items()
        }
        outputs = self._service.run("Predict", loaded, name, inputs)
        response = PredictResponse(model_spec=self._service.answered_by(loaded, name))
        for key in request.output_filter or outputs:
            proto_tensors.write_tensor(outputs[key], response.outputs[key])
        return response

    def _metadata(self, request: GetModelMetadataRequest) -> GetModelMetadataResponse:
        fields = set(request.metadata_field)
        if not fields or fields - {"signature_def", SPEC_FIELD}:
            raise Fault(f'metadata_field must be "signature_def" or "{SPEC_FIELD}".')
        loaded = self._service.find(request.model_spec)
        response = GetModelMetadataResponse(model_spec=self._service.answered_by(loaded))
        if "signature_def" in fields:
            response.metadata["signature_def"].Pack(self._service.signatures(loaded))
        if SPEC_FIELD in fields:
            response.metadata[SPEC_FIELD].Pack(StringValue(value=self._service.public_spec(loaded)))
        return response


def _call(request_type: type[Message], answer: Callable[[Any], Message]) -> Call:
    """Parsing is part of the call, so that requests wait in the queue at their size on the wire."""

    def call(body: bytes) -> bytes:
        try:
            request = request_type.FromString(body)
        except DecodeError:
            raise Fault(f"The message is not a {request_type.__name__}.") from None
        return answer(request).SerializeToString()

    return call


def _report_faults(
    handle: Callable[..., bytes], messages: Iterator[bytes], context: grpc.ServicerContext
) -> bytes:
    try:
        return handle(messages, context)
    except Fault as fault:
        fault.release_request()
        context.set_code(fault.code)
        context.set_details(str(fault))
        return b""


def _check_keys(request: PredictRequest, signature: Signature) -> None:
    sent, required = set(request.inputs), set(signature.inputs)
    extra, missing = (",".join(sorted(keys)) for keys in (sent - required, required - sent))
    if len(sent) != len(required):
        raise Fault(
            f"input size does not match signature: {len(sent)}!={len(required)}. "
            f"Sent extra: {{{extra}}}. Missing but required: {{{missing}}}."
        )
    if missing:
        remedy = f" It takes image files. {SEND_PIXELS}" if missing == "image_bytes" else ""
        raise Fault(f"Input {missing} not found in request and no default value provided.{remedy}")
    seen = set()
    for key in request.output_filter:
        if key not in signature.outputs:
            raise Fault(f"output tensor alias not found in signature: {key}")
        if key in seen:
            raise Fault(f"duplicate output tensor alias: {key}")
        seen.add(key)
