"""Seeing what a model learned: the HTML report, its mistakes and heat maps."""

from densenet_keras.report.findings import mistakes
from densenet_keras.report.heat_maps import HeatMap, grad_cam, save_heat_maps
from densenet_keras.report.page import Teaching, require_report_path, write_report

__all__ = [
    "HeatMap",
    "Teaching",
    "grad_cam",
    "mistakes",
    "require_report_path",
    "save_heat_maps",
    "write_report",
]
