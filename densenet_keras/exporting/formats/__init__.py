"""ONNX, OpenVINO and LiteRT versions of an export, in float32 or int8."""

from densenet_keras.exporting.formats.writing import FORMATS, require_format, write_format

__all__ = ["FORMATS", "require_format", "write_format"]
