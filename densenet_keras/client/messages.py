"""The few fields of TF Serving's gRPC messages that the client uses.

The official stubs import TensorFlow, which takes seconds. Only field numbers travel on the wire,
so these stand in for them, in a pool of their own where they cannot clash with the real ones.
"""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto


def declare(schema: Mapping[str, Mapping[str, tuple[int, str]]]) -> dict[str, Any]:
    """Message classes from {message: {field: (number, type)}}. A type in brackets repeats."""
    file = descriptor_pb2.FileDescriptorProto(name="declared.proto", syntax="proto3")
    for name, fields in schema.items():
        message = file.message_type.add(name=name)
        for field_name, (number, written) in fields.items():
            kind = written.strip("[]")
            field = message.field.add(name=field_name, number=number)
            field.label = _Field.LABEL_OPTIONAL if kind == written else _Field.LABEL_REPEATED
            if kind in schema:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(_Field, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


MESSAGES = declare(
    {
        "Int64": {"value": (1, "int64")},
        "ModelSpec": {
            "name": (1, "string"),
            "version": (2, "Int64"),
            "signature_name": (3, "string"),
            "version_label": (4, "string"),
        },
        "Dimension": {"size": (1, "int64")},
        "Shape": {"dim": (2, "[Dimension]")},
        "Tensor": {
            "dtype": (1, "int32"),
            "tensor_shape": (2, "Shape"),
            "float_val": (5, "[float]"),
            "int_val": (7, "[int32]"),
            "string_val": (8, "[bytes]"),
            "bool_val": (11, "[bool]"),
        },
        "NamedTensor": {"key": (1, "string"), "value": (2, "Tensor")},
        "PredictRequest": {"model_spec": (1, "ModelSpec"), "inputs": (2, "[NamedTensor]")},
        "PredictResponse": {"outputs": (1, "[NamedTensor]"), "model_spec": (2, "ModelSpec")},
        "Text": {"value": (1, "string")},
        "PackedText": {"value": (2, "Text")},
        "NamedText": {"key": (1, "string"), "value": (2, "PackedText")},
        "GetModelMetadataRequest": {
            "model_spec": (1, "ModelSpec"),
            "metadata_field": (2, "[string]"),
        },
        "GetModelMetadataResponse": {"metadata": (2, "[NamedText]")},
        "VersionStatus": {"version": (1, "int64"), "state": (2, "int32")},
        "GetModelStatusRequest": {"model_spec": (1, "ModelSpec")},
        "GetModelStatusResponse": {"model_version_status": (1, "[VersionStatus]")},
    }
)
DT_STRING = 7
VERSION_STATES = {10: "START", 20: "LOADING", 30: "AVAILABLE", 40: "UNLOADING", 50: "END"}
