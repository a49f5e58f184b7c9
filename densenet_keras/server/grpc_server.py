"""The gRPC port: PredictionService, ModelService and health checks."""

from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from tensorflow_serving.apis.classification_pb2 import ClassificationRequest
from tensorflow_serving.apis.get_model_metadata_pb2 import (
    GetModelMetadataRequest,
    GetModelMetadataResponse,
)
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from densenet_keras.inference.runtime import DEFAULT_SIGNATURE, Signature
from densenet_keras.server import limits, proto_tensors
from densenet_keras.server.faults import Fault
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
]

Call = Callable[[bytes], bytes]


class GrpcServer:
    def __init__(self, service: ModelService, address: str) -> None:
        self._service = service
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="densenet-grpc")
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
            GetModelMetadata=partial(_at_once, _call(GetModelMetadataRequest, self._metadata)),
        )
        status = _call(GetModelStatusRequest, lambda request: service.status(request.model_spec))
        self._add_service("ModelService", GetModelStatus=partial(_at_once, status))
        self.port: int = self._server.add_insecure_port(address)
        self._server.start()

    def stop(self) -> None:
        """Refuse new calls, and return when those in flight are answered."""
        self._health.enter_graceful_shutdown()
        self._server.stop(limits.DRAIN_SECONDS).wait()
        self._threads.shutdown(wait=False)

    def _add_service(self, name: str, **methods: Callable[..., bytes]) -> None:
        handlers = {
            method: grpc.unary_unary_rpc_method_handler(partial(_report_faults, handle))
            for method, handle in methods.items()
        }
        full_name = f"tensorflow.serving.{name}"
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(full_name, handlers)]
        )
        for known_as in (name, full_name):
            self._health.set(known_as, health_pb2.HealthCheckResponse.SERVING)

    def _queue(self, api: str, call: Call, body: bytes, context: grpc.ServicerContext) -> bytes:
        with self._service.metrics.request(api, "GRPC"):
            reply = self._service.queue.submit(call, body)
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
        if set(request.metadata_field) != {"signature_def"}:
            raise Fault('metadata_field must be "signature_def"; no other is supported.')
        loaded = self._service.find(request.model_spec)
        response = GetModelMetadataResponse(model_spec=self._service.answered_by(loaded))
        response.metadata["signature_def"].Pack(self._service.signatures(loaded))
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


def _at_once(call: Call, body: bytes, _: grpc.ServicerContext) -> bytes:
    return call(body)


def _report_faults(
    handle: Callable[..., bytes], body: bytes, context: grpc.ServicerContext
) -> bytes:
    try:
        return handle(body, context)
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
        raise Fault(f"Input {missing} not found in request and no default value provided.")
    seen = set()
    for key in request.output_filter:
        if key not in signature.outputs:
            raise Fault(f"output tensor alias not found in signature: {key}")
        if key in seen:
            raise Fault(f"duplicate output tensor alias: {key}")
        seen.add(key)
