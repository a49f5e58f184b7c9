"""Draws the README's picture: a run's worst mistakes, each above its heat map.

python docs/draw_mistakes.py RUN DATA
"""

import sys
from pathlib import Path

import densenet_keras as dk
from densenet_keras import figures

if __name__ == "__main__":
    run, data = sys.argv[1:]
    result = dk.evaluate(run, data)
    worst = dk.mistakes(result)[:5]
    photos = [result.source(mistake.row) for mistake in worst]
    heat_maps = dk.grad_cam(run, photos, [mistake.suspect for mistake in worst])
    captions = [f"label: {mistake.labelled}" for mistake in worst]
    captions += [f"{mistake.suspect}: {mistake.score:.0%}" for mistake in worst]
    figure = figures.gallery([*photos, *heat_maps], captions, columns=len(worst))
    figure.savefig(Path(__file__).parent / "images/mistakes.jpg", dpi=110)
