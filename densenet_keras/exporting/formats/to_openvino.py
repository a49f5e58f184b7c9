"""Writes model.xml and model.bin."""

import logging
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

from densenet_keras.exporting.formats.converting import METADATA_KEY, Feeds, outside_convolutions
from densenet_keras.inference.folding import Graph
from densenet_keras.inference.runtime.extras import import_extra

openvino = import_extra("openvino", "openvino")
nncf = import_extra("nncf", "openvino")


def write(file: Path, graph: Graph, description: str, calibration: Feeds | None) -> None:
    model = openvino.convert_model(graph)
    if calibration is not None:
        model = _quantised(model, calibration)
    model.set_rt_info(description, METADATA_KEY)
    openvino.save_model(model, file, compress_to_fp16=False)


def _quantised(model: Any, calibration: Feeds) -> Any:
    _scale_by_multiplying(model)
    kept_float = outside_convolutions(
        model.get_ordered_ops(),
        lambda node: node.get_type_name() == "Convolution",
        lambda node: [value.get_node().name for value in node.input_values()],
        lambda node: [node.name],
    )
    names = [n.friendly_name for n in kept_float if n.get_type_name() not in ("Constant", "Result")]
    options = nncf.AdvancedQuantizationParameters(
        # The default, the mean of each image's largest value, clips half of the images.
        activations_range_estimator_params=(
            nncf.quantization.range_estimator.RangeEstimatorParametersSet.MINMAX
        ),
        # Weights of 7 bits: on processors without VNNI, larger products saturate.
        overflow_fix=nncf.OverflowFix.ENABLE,
    )
    nncf.set_log_level(logging.ERROR)
    with redirect_stdout(StringIO()):  # It has no setting to hide its progress bars.
        return nncf.quantize(
            model,
            nncf.Dataset(calibration),
            subset_size=len(calibration),
            ignored_scope=nncf.Scope(names=names),
            advanced_parameters=options,
        )


def _scale_by_multiplying(model: Any) -> None:
    """Folding makes each lone norm a 1x1 depthwise convolution, which is slow in int8."""
    for node in model.get_ordered_ops():
        if node.get_type_name() != "GroupConvolution":
            continue
        maps, kernel = node.input_values()
        if list(kernel.shape)[1:] == [1, 1, 1, 1] and node.get_attributes()["strides"] == [1, 1]:
            scales = kernel.get_node().data.reshape(1, -1, 1, 1)
            openvino.utils.replace_node(node, openvino.opset13.multiply(maps, scales.copy()))
