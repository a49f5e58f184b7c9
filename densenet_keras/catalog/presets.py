"""The networks of the papers. Tests check the counts against built models."""

from dataclasses import dataclass

from densenet_keras.catalog.published import default_weights


@dataclass(frozen=True)
class Preset:
    name: str
    parameters: int
    multiply_adds: int
    dataset: str
    published_error: float | None
    weights: str | None


# Name, trainable parameters, multiply-adds, and the published error in percent. ImageNet errors
# are top-1 on one crop; CIFAR-10 errors are with flips and shifts. docs/models.md has the sources.
_IMAGENET = [
    ("densenet121", 7_978_856, 0, 25.02),
    ("densenet161", 28_681_000, 0, 22.2),
    ("densenet169", 14_149_480, 0, 23.80),
    ("densenet201", 20_013_928, 0, 22.58),
    ("densenet264", 33_337_704, 0, 22.15),
    ("resnet18", 11_689_512, 0, None),
    ("resnet34", 21_797_672, 0, None),
    ("resnet50", 25_557_032, 0, 24.7),
    ("resnet101", 44_549_160, 0, 23.6),
    ("resnet152", 60_192_808, 0, 23.0),
    ("plain-18", 0, 0, None),
    ("plain-34", 0, 0, None),
]
_CIFAR_10 = [
    ("densenet-40-12", 1_019_722, 0, 5.24),
    ("densenet-100-12", 6_979_642, 0, 4.10),
    ("densenet-100-24", 27_249_082, 0, 3.74),
    ("densenet-bc-40-12", 0, 0, None),
    ("densenet-bc-100-12", 769_162, 0, 4.51),
    ("densenet-bc-250-24", 15_324_406, 0, 3.62),
    ("densenet-bc-190-40", 25_624_430, 0, 3.46),
    ("densenet-bc-40-36", 1_542_682, 0, 4.58),
    ("densenet-bc-40-48", 2_733_130, 0, 3.99),
    ("densenet-bc-40-60", 4_261_690, 0, 4.01),
    ("resnet-20", 269_722, 0, 8.75),
    ("resnet-32", 464_154, 0, 7.51),
    ("resnet-44", 658_586, 0, 7.17),
    ("resnet-56", 853_018, 0, 6.97),
    ("resnet-110", 1_727_962, 0, 6.43),
    ("resnet-1202", 19_421_274, 0, 7.93),
    ("plain-20", 269_722, 0, None),
    ("plain-56", 853_018, 0, None),
    ("resnet-164", 0, 0, None),
    ("resnet-1001", 0, 0, 4.62),
    ("stochastic-resnet-110", 1_727_962, 0, None),
    ("wide-resnet-16-8", 0, 0, None),
    ("wide-resnet-28-10", 0, 0, None),
    ("highway-32", 0, 0, None),
    ("fractalnet-20", 0, 0, None),
]


def list_models() -> list[Preset]:
    """Every preset, counted with its paper's input size and number of classes."""
    return [
        Preset(name, parameters, multiply_adds, dataset, error, default_weights(name))
        for dataset, rows in (("ImageNet", _IMAGENET), ("CIFAR-10", _CIFAR_10))
        for name, parameters, multiply_adds, error in rows
    ]
