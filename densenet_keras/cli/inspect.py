"""The commands that only look: `check` and `models`."""

import json
from dataclasses import asdict
from typing import Any

import densenet_keras as dk
from densenet_keras.cli import arguments


@arguments.with_data_options
def check(
    data: arguments.Sources, as_json: arguments.AsJson = False, *, data_options: dict[str, Any]
) -> None:
    """Say how the data is read, decode every image, and list what would go wrong."""
    splits = dk.load_dataset(*data, **data_options).prepare(hold_out=False)
    print(json.dumps(splits.report()) if as_json else splits.describe())


def models(as_json: arguments.AsJson = False) -> None:
    """List the networks that can be named."""
    presets = dk.list_models()
    if as_json:
        print(json.dumps([asdict(preset) for preset in presets]))
        return
    row = "{:<22} {:>11} {:>13} {:>15}  {:<9} {}".format
    print(row("name", "parameters", "multiply-adds", "published error", "data set", "weights"))
    for preset in presets:
        counts = f"{preset.parameters:,}", f"{preset.multiply_adds / 1e9:.2f} G"
        error = "-" if preset.published_error is None else f"{preset.published_error:.2f}%"
        print(row(preset.name, *counts, error, preset.dataset, preset.weights or "-"))
