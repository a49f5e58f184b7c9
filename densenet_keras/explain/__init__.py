"""Seeing what a model learned: heat maps, the report, and the papers' analyses."""

from densenet_keras.explain.analyses import connectivity, feature_reuse, gradient_sizes
from densenet_keras.explain.findings import mistakes
from densenet_keras.explain.heat_maps import HeatMap, grad_cam, save_heat_maps
from densenet_keras.explain.observations import reuse_observations
from densenet_keras.explain.report import write_report

__all__ = [
    "HeatMap",
    "connectivity",
    "feature_reuse",
    "grad_cam",
    "gradient_sizes",
    "mistakes",
    "reuse_observations",
    "save_heat_maps",
    "write_report",
]
