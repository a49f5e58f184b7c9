"""What the three writers share: the key of their metadata, and what int8 leaves alone."""

from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

# For each calibration image: a graph's inputs by name, as a batch of one.
type Feeds = Sequence[dict[str, np.ndarray]]

# Where a file keeps its own description, as JSON.
METADATA_KEY = "densenet_keras"


def outside_convolutions[Node](
    nodes: Sequence[Node],
    is_convolution: Callable[[Node], bool],
    inputs: Callable[[Node], Iterable[Hashable]],
    outputs: Callable[[Node], Iterable[Hashable]],
) -> list[Node]:
    """The nodes, given in running order, that come before every convolution or after every one.

    They stay in float32. They cost next to nothing, and hold the pixels' exact values, the last
    norm's uneven channels, and probabilities that need more than 256 levels.
    """

    def reached(order: Iterable[Node], before: Callable, after: Callable) -> set[int]:
        found: set[int] = set()
        edges: set[Hashable] = set()
        for node in order:
            if is_convolution(node) or not edges.isdisjoint(before(node)):
                found.add(id(node))
                edges.update(after(node))
        return found

    inside = reached(nodes, inputs, outputs) & reached(reversed(nodes), outputs, inputs)
    return [node for node in nodes if id(node) not in inside]
