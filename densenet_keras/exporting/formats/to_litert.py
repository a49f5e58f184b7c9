"""Writes model.tflite."""

import warnings
from pathlib import Path

import numpy as np
import tensorflow as tf

from densenet_keras.exporting.formats.converting import METADATA_KEY, Feeds, outside_convolutions
from densenet_keras.inference.folding import Graph
from densenet_keras.inference.runtime.extras import import_extra

flatbuffers = import_extra("ai_edge_litert.tools.flatbuffer_utils", "litert")
schema = import_extra("ai_edge_litert.schema_py_generated", "litert")


def write(file: Path, graph: Graph, description: str, calibration: Feeds | None) -> None:
    content = _converter(graph).convert()
    if calibration is not None:
        content = _quantised(_converter(graph), content, calibration)
    model = flatbuffers.convert_bytearray_to_object(content)
    model.metadata.append(schema.MetadataT(name=METADATA_KEY, buffer=len(model.buffers)))
    model.buffers.append(schema.BufferT(data=np.frombuffer(description.encode(), np.uint8)))
    file.write_bytes(flatbuffers.convert_object_to_bytearray(model))


def _converter(graph: Graph) -> tf.lite.TFLiteConverter:
    # Given an object that owns the function, it keeps the names of the input and the outputs.
    return tf.lite.TFLiteConverter.from_concrete_functions([graph], tf.Module())


def _quantised(converter: tf.lite.TFLiteConverter, plain: bytes, calibration: Feeds) -> bytes:
    model = flatbuffers.convert_bytearray_to_object(plain)
    [subgraph] = model.subgraphs
    kept_float = outside_convolutions(
        subgraph.operators,
        lambda node: flatbuffers.opcode_to_name(model, node.opcodeIndex) == "CONV_2D",
        lambda node: node.inputs,
        lambda node: node.outputs,
    )
    names = [subgraph.tensors[node.outputs[0]].name.decode() for node in kept_float]
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: calibration
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\s*Warning: tf.lite.Interpreter is deprecated")
        # The debugger is the one public way to keep chosen nodes in float32.
        return tf.lite.experimental.QuantizationDebugger(
            converter=converter,
            debug_dataset=converter.representative_dataset,
            debug_options=tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=names),
        ).get_nondebug_quantized_model()
