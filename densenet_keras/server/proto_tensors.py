"""Between arrays and the tensor messages of gRPC."""

import math
from collections.abc import Mapping

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.framework.types_pb2 import DataType
from tensorflow.core.protobuf import meta_graph_pb2

from densenet_keras.inference.runtime import Signature, TensorInfo
from densenet_keras.server import limits
from densenet_keras.server.faults import SEND_PIXELS, Fault, check_batch_size, too_large

_VALUE_FIELDS = {
    "object": "string_val",
    "float32": "float_val",
    "float64": "double_val",
    "int64": "int64_val",
    "bool": "bool_val",
}


def _type_name(data_type: int) -> str:
    known = data_type in DataType.values()
    return DataType.Name(data_type).removeprefix("DT_").lower() if known else "unknown"


def read_tensor(key: str, tensor: TensorProto, info: TensorInfo) -> np.ndarray:
    expected = tf.as_dtype(info.dtype).as_datatype_enum
    if tensor.dtype != expected:
        wanted, given = _type_name(expected), _type_name(tensor.dtype)
        remedy = f". It takes image files. {SEND_PIXELS}" if key == "image_bytes" else ""
        raise Fault(f"Expects {key} to be {wanted} but {given} is provided{remedy}")
    unreadable = Fault(f"tensor parsing error: {key}. Its values do not match its shape.")
    if len(tensor.tensor_shape.dim) > limits.MAX_RANK:
        raise unreadable
    shape = [dimension.size for dimension in tensor.tensor_shape.dim]
    if min(shape, default=0) < 0:
        raise unreadable
    # Missing values are filled in with the last one, so a tiny message can ask for any size.
    size = math.prod(shape)
    if size * info.dtype.itemsize > limits.MAX_BODY_BYTES:
        raise too_large(f"Tensor {key}")
    if info.dtype == object:
        check_batch_size(size)
        if len(tensor.string_val) != size:
            raise unreadable
    try:
        return tf.make_ndarray(tensor)
    except ValueError, OverflowError:
        raise unreadable from None


def write_tensor(array: np.ndarray, tensor: TensorProto) -> None:
    """Fill the typed field, as TF Serving does; `tf.make_tensor_proto` would use raw bytes."""
    tensor.dtype = tf.as_dtype(array.dtype).as_datatype_enum
    tensor.tensor_shape.CopyFrom(tf.TensorShape(array.shape).as_proto())
    getattr(tensor, _VALUE_FIELDS.get(array.dtype.name, "int_val")).extend(array.ravel().tolist())


def signature_def(signature: Signature) -> meta_graph_pb2.SignatureDef:
    def describe(tensors: Mapping[str, TensorInfo]) -> dict[str, meta_graph_pb2.TensorInfo]:
        return {
            key: meta_graph_pb2.TensorInfo(
                name=info.name,
                dtype=tf.as_dtype(info.dtype).as_datatype_enum,
                tensor_shape=tf.TensorShape(info.shape).as_proto(),
            )
            for key, info in tensors.items()
        }

    return meta_graph_pb2.SignatureDef(
        inputs=describe(signature.inputs),
        outputs=describe(signature.outputs),
        method_name="tensorflow/serving/predict",
    )
