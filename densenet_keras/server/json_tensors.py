"""Between arrays and the JSON of TF Serving's REST API."""

import json
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
import pybase64
from tensorflow.core.example.example_pb2 import Example
from tensorflow_serving.apis.input_pb2 import Input

from densenet_keras.inference.runtime import DEFAULT_SIGNATURE, TensorInfo
from densenet_keras.server import limits
from densenet_keras.server.faults import SEND_A_FILE, SEND_PIXELS, Fault, check_batch_size

# By NumPy's dtype kind: the JSON types that fit, and TF Serving's word for the dtype.
_NUMBER_TYPES: dict[str, tuple[set[type], str]] = {
    "f": ({int, float}, "float"),
    "i": ({int}, "int"),
    "u": ({int}, "uint"),
    "b": ({bool}, "bool"),
}
_NOT_A_STRING = f"A JSON value is not of expected type: string. For this signature, {SEND_A_FILE}."


def parse_request(body: bytes) -> tuple[dict[str, Any], str]:
    """The request object, and the signature that it names."""
    if not body:
        raise Fault("JSON Parse error: The document is empty")
    limit = limits.MAX_JSON_VALUES
    if len(body) > limit and sum(map(body.count, (b",", b"[", b"{"))) > limit:
        raise Fault(
            f"The request has more than {limit:,} JSON values. Send encoded images, or use gRPC.",
            http_status=413,
        )
    try:
        request = json.loads(body)
    except RecursionError:
        raise Fault("JSON Parse error: the nesting is too deep") from None
    except UnicodeDecodeError:
        raise Fault(f"JSON Parse error: the body is not text. Instead, {SEND_A_FILE}.") from None
    except ValueError as error:
        raise Fault(f"JSON Parse error: {error}") from None
    if not isinstance(request, dict):
        raise Fault("JSON Value Is not object")
    signature = request.get("signature_name", "")
    if not isinstance(signature, str):
        raise Fault("'signature_name' key must be a string value.")
    return request, signature.encode(errors="replace").decode() or DEFAULT_SIGNATURE


def read_inputs(request: dict[str, Any], inputs: Mapping[str, TensorInfo]) -> dict[str, np.ndarray]:
    """The tensors of a Predict request, in row or columnar form."""
    if "instances" in request and "inputs" in request:
        raise Fault("Not formatted correctly: give 'inputs' or 'instances', not both")
    if "instances" in request:
        columns = _columns_from_rows(request["instances"], list(inputs))
    elif "inputs" in request:
        columns = _named_columns(request["inputs"], list(inputs))
    else:
        raise Fault("Missing 'inputs' or 'instances' key")
    return {key: _read_tensor(columns[key], info.dtype) for key, info in inputs.items()}


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() != {"b64"}


def _columns_from_rows(rows: Any, keys: list[str]) -> dict[str, Any]:
    if not isinstance(rows, list):
        raise Fault("Expecting 'instances' to be an list/array")
    if not rows:
        raise Fault("No values in 'instances' array")
    if not _is_named(rows[0]):
        if len(keys) != 1:
            raise Fault("instances is a plain list, but expecting list of objects")
        return {keys[0]: rows}
    if not all(isinstance(row, dict) and row.keys() == set(keys) for row in rows):
        raise Fault(f"Failed to process 'instances': keys must be equal to: {','.join(keys)}")
    return {key: [row[key] for row in rows] for key in keys}


def _named_columns(columns: Any, keys: list[str]) -> dict[str, Any]:
    if not _is_named(columns):
        if len(keys) != 1:
            raise Fault("inputs is a plain value/list, but expecting an object")
        return {keys[0]: columns}
    for key in keys:
        if key not in columns:
            raise Fault(f"Missing named input: {key} in 'inputs' object.")
    return columns


def _read_tensor(nested: Any, dtype: np.dtype) -> np.ndarray:
    # Not `np.array(nested)`, which widens every element to the longest string among them.
    shape: list[int] = []
    values = [nested]
    while values and isinstance(values[0], list):
        if len(shape) == limits.MAX_RANK or set(map(type, values)) != {list}:
            raise Fault("The lists of a tensor are nested unevenly or too deeply.")
        size = len(values[0])
        if others := set(map(len, values)) - {size}:
            raise Fault(f"Expecting tensor size: {size} but got: {others.pop()}")
        shape.append(size)
        values = list(chain.from_iterable(values))

    if dtype.kind == "O":
        if values and isinstance(values[0], int | float):
            raise Fault(f"{_NOT_A_STRING} {SEND_PIXELS}")
        check_batch_size(len(values))
        return np.array([_read_bytes(value) for value in values], object).reshape(shape)
    allowed, word = _NUMBER_TYPES[dtype.kind]
    if not set(map(type, values)) <= allowed:
        remedy = "" if dtype != np.uint8 else ". Send pixels as integers from 0 to 255, unscaled."
        raise Fault(f"A JSON value is not of expected type: {word}{remedy}")
    try:
        with np.errstate(over="ignore"):
            return np.array(values, dtype).reshape(shape)
    except OverflowError:
        raise Fault(f"A JSON value is out of range for {dtype}.") from None


def _read_bytes(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="replace")
    if not isinstance(value, dict) or _is_named(value) or not isinstance(value["b64"], str):
        raise Fault(_NOT_A_STRING)
    if value["b64"].startswith("data:"):
        raise Fault(
            "Unable to base64 decode a data: URL. Leave out everything up to and including its "
            f"comma, and {SEND_A_FILE}."
        )
    try:
        return pybase64.b64decode(value["b64"], validate=True)
    except ValueError:
        pass
    try:  # TF Serving also forgives line breaks and missing padding.
        text = value["b64"].encode("ascii").translate(None, b" \t\r\n")
        return pybase64.b64decode(text + b"=" * (-len(text) % 4), validate=True)
    except ValueError:
        raise Fault("Unable to base64 decode. Use the standard alphabet, with + and /.") from None


def write_outputs(outputs: Mapping[str, np.ndarray], *, as_rows: bool) -> dict[str, Any]:
    """The reply to a Predict request. A lone output loses its name."""
    columns = {key: plain_values(array, key.endswith("_bytes")) for key, array in outputs.items()}
    lone = next(iter(columns.values())) if len(columns) == 1 else None
    if not as_rows:
        return {"outputs": columns if lone is None else lone}
    for key, array in outputs.items():
        if array.ndim == 0:
            raise Fault(f"Tensor name: {key} has no shape information")
    if len(set(map(len, columns.values()))) > 1:
        raise Fault("The outputs have inconsistent batch size. Use 'inputs', not 'instances'.")
    if lone is not None:
        return {"predictions": lone}
    rows = zip(*columns.values(), strict=True)
    return {"predictions": [dict(zip(columns, row, strict=True)) for row in rows]}


def plain_values(array: np.ndarray, binary: bool = False) -> Any:
    """Nested lists that `json` can write."""
    if array.dtype == np.float32:  # Through text, so that 0.1 is not 0.10000000149011612.
        return array.astype(str).astype(float).tolist()
    if array.dtype != object:
        return array.tolist()
    texts = [
        {"b64": pybase64.b64encode_as_string(item)} if binary else item.decode(errors="replace")
        for item in array.flat
    ]
    return np.array(texts, object).reshape(array.shape).tolist()


def read_examples(request: dict[str, Any], into: Input) -> None:
    """Fill in the examples and the context of a Classify request."""
    examples = request.get("examples")
    if not isinstance(examples, list) or not examples:
        raise Fault("'examples' must be a list that is not empty")
    check_batch_size(len(examples))
    _read_example(request.get("context", {}), into.example_list_with_context.context)
    for example in examples:
        _read_example(example, into.example_list_with_context.examples.add())


def _read_example(features: Any, into: Example) -> None:
    if not isinstance(features, dict):
        raise Fault("Example must be JSON object")
    for name, given in features.items():
        feature = into.features.feature[name.encode(errors="replace").decode()]
        values = given if isinstance(given, list) else [given]
        types = set(map(type, values))
        if types <= {str, dict}:
            feature.bytes_list.value.extend(map(_read_bytes, values))
        elif types == {float}:
            feature.float_list.value.extend(values)
        elif types <= {int, bool} and all(-(2**63) <= value < 2**63 for value in values):
            feature.int64_list.value.extend(map(int, values))
        else:
            raise Fault(f"Feature {name} must be strings, floats or 64-bit integers, unmixed.")
