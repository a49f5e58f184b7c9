"""Writes model.onnx."""

from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np

from densenet_keras.exporting.formats.converting import METADATA_KEY, Feeds, outside_convolutions
from densenet_keras.inference.folding import Graph, inputs_of
from densenet_keras.inference.runtime.extras import import_extra

onnx = import_extra("onnx", "onnx")
quantization = import_extra("onnxruntime.quantization", "onnx")
tf2onnx = import_extra("tf2onnx.convert", "onnx")
handlers = import_extra("tf2onnx.handler", "onnx")

_OPSET = 17


@handlers.tf_op("Erfc")
class _Erfc:
    """Keras's GELU uses this op, which tf2onnx lacks."""

    @classmethod
    def version_9(cls, graph: Any, node: Any, **_: Any) -> None:
        one = graph.make_const(f"{node.name}/one", np.ones((), np.float32))
        erf = graph.make_node("Erf", node.input)
        node.type = "Sub"
        graph.replace_inputs(node, [*one.output, *erf.output])


def write(file: Path, graph: Graph, description: str, calibration: Feeds | None) -> None:
    inputs = {x.name: given.name for x, given in zip(graph.inputs, inputs_of(graph), strict=True)}
    outputs = {x.name: name for name, x in graph.structured_outputs.items()}
    model, _ = tf2onnx.from_graph_def(
        graph.graph.as_graph_def(),
        input_names=list(inputs),
        output_names=list(outputs),
        tensors_to_rename=inputs | outputs,
        opset=_OPSET,
    )
    model.metadata_props.add(key=METADATA_KEY, value=description)
    onnx.save(model, file)
    if calibration is not None:
        _quantise(file, calibration)


def _quantise(file: Path, calibration: Feeds) -> None:
    feeds = iter(calibration)
    with TemporaryDirectory() as scratch:
        prepared = Path(scratch, file.name)
        quantization.quant_pre_process(file, prepared, skip_symbolic_shape=True)
        kept_float = outside_convolutions(
            list(onnx.load(prepared).graph.node),
            # The last norm is a depthwise convolution.
            lambda node: (
                node.op_type == "Conv"
                and all(one.i == 1 for one in node.attribute if one.name == "group")
            ),
            lambda node: node.input,
            lambda node: node.output,
        )
        quantization.quantize_static(
            prepared,
            file,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            per_channel=True,
            # Weights of 7 bits: on processors without VNNI, larger products saturate.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=[node.name for node in kept_float],
        )
