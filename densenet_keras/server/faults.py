"""Refusals, as a gRPC status that both protocols can report."""

import logging

from grpc import StatusCode

from densenet_keras.errors import DenseNetKerasError, InputError
from densenet_keras.images import MAX_IMAGES_PER_REQUEST
from densenet_keras.server.limits import MAX_BODY_BYTES, MIB

_HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.CANCELLED: 499,
    StatusCode.INTERNAL: 500,
}
# Messages quote the request, and gRPC carries them in a header of limited size.
_MAX_MESSAGE_BYTES = 1024


class Fault(Exception):
    """Why a request gets no answer. Messages hold TF Serving's words where it has some."""

    def __init__(
        self,
        message: str,
        code: StatusCode = StatusCode.INVALID_ARGUMENT,
        http_status: int | None = None,
    ) -> None:
        super().__init__(
            message.encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
        )
        self.code = code
        self.http_status = http_status or _HTTP_STATUS[code]

    def release_request(self) -> None:
        """Tracebacks hold the request's body, in cycles that only a full collection would free."""
        error: BaseException | None = self
        while error:
            error.__traceback__ = None
            error = error.__context__


def too_large(what: str) -> Fault:
    return Fault(
        f"{what} is larger than {MAX_BODY_BYTES // MIB} MiB. Send fewer or smaller images.",
        http_status=413,
    )


def check_batch_size(images: int) -> None:
    """The graph checks this too, but only after every image has been unpacked and copied."""
    if images > MAX_IMAGES_PER_REQUEST:
        raise Fault(
            f"A request may hold {MAX_IMAGES_PER_REQUEST} images at most, not {images:,}. "
            "Send them in smaller batches."
        )


def as_fault(error: Exception) -> Fault:
    if isinstance(error, Fault):
        return error
    if isinstance(error, InputError):
        return Fault(str(error))
    logging.getLogger(__name__).error(
        "A request failed: %s", error, exc_info=not isinstance(error, DenseNetKerasError) and error
    )
    return Fault("The server failed on this request. Its log has the cause.", StatusCode.INTERNAL)
