"""FractalNet (Larsson, Maire and Shakhnarovich, 2017): depth without residuals."""

from collections.abc import Sequence
from typing import Any, Unpack

import keras
from keras import layers, ops

from densenet_keras.errors import InputError
from densenet_keras.models.assembly import ModelOptions, assemble
from densenet_keras.models.layers import Apply, Composite, Tensor, convolve, norm_relu, register


@register
class Join(Composite):
    """The mean of its paths. Training drops each at random, but always keeps one."""

    def __init__(self, drop_path: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.drop_path = drop_path
        self.seeds = keras.random.SeedGenerator()

    def call(self, paths: list[Tensor], training: bool | None = None) -> Tensor:
        if not training:
            return sum(paths) / len(paths)
        draws = keras.random.uniform((len(paths),), seed=self.seeds)
        kept = ops.cast(draws >= ops.minimum(self.drop_path, ops.max(draws)), self.compute_dtype)
        shares = ops.unstack(kept / ops.sum(kept))
        return sum(share * path for share, path in zip(shares, paths, strict=True))

    def textbook(self, x: Tensor, apply: Apply) -> Tensor:
        return apply(layers.Average(name=self.name), x)

    def compute_output_shape(self, input_shape: list[tuple]) -> tuple:
        return input_shape[0]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "drop_path": self.drop_path}


def FractalNet(
    columns: int = 3,
    filters: Sequence[int] = (64, 128, 256, 512, 512),
    *,
    drop_path: float = 0.15,
    **options: Unpack[ModelOptions],
) -> keras.Model:
    """Build a CIFAR FractalNet, whose longest path has `len(filters) * 2 ** (columns - 1)` layers.

    Args:
        columns: The paths side by side in each block; each is twice as deep as the last.
        filters: The maps in each block. Every block halves the image.
        drop_path: The chance that a join ignores a path in a training step (local drop-path).
        **options: As for `DenseNet`.
    """
    if columns < 1 or not filters:
        raise InputError("A FractalNet needs at least one column and one block.")

    def join(paths: list[Tensor], name: str) -> Tensor:
        return Join(drop_path, name=f"{name}_join")(paths) if len(paths) > 1 else paths[0]

    def fractal(x: Tensor, columns: int, maps: int, name: str) -> list[Tensor]:
        """The ends of the columns, left unjoined so that neighbouring joins merge into one."""
        shallow = norm_relu(convolve(x, maps, 3, f"{name}_conv"), f"{name}_norm")
        if columns == 1:
            return [shallow]
        halfway = join(fractal(x, columns - 1, maps, f"{name}a"), f"{name}a")
        return [shallow, *fractal(halfway, columns - 1, maps, f"{name}b")]

    def body(x: Tensor) -> Tensor:
        for number, maps in enumerate(filters, 1):
            name = f"block{number}"
            x = layers.MaxPooling2D(2, name=name)(join(fractal(x, columns, maps, name), name))
        return x

    return assemble(
        body,
        family="fractalnet",
        stem="cifar",
        smallest_side=2 ** len(filters),
        network="fractalnet",
        longest_path=2 * len(filters) * 2**columns,
        **options,
    )
