"""Seeing what a model learned: the HTML report, its mistakes and heat maps."""

from densenet_keras.report.findings import mistakes
from densenet_keras.report.heat_maps import HeatMap, grad_cam, save_heat_maps
from densenet_keras.report.page import write_report

__all__ = ["HeatMap", "grad_cam", "mistakes", "save_heat_maps", "write_report"]
