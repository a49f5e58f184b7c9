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
    ("densenet121", 7_978_856, 2_834_161_664, 25.02),
    ("densenet161", 28_681_000, 7_727_907_072, 22.2),
    ("densenet169", 14_149_480, 3_359_843_328, 23.80),
    ("densenet201", 20_013_928, 4_291_365_888, 22.58),
    ("densenet264", 33_337_704, 5_751_653_376, 22.15),
    ("resnet18", 11_689_512, 1_814_073_344, None),
    ("resnet34", 21_797_672, 3_663_761_408, None),
    ("resnet50", 25_557_032, 4_089_184_256, 24.7),
    ("resnet101", 44_549_160, 7_801_405_440, 23.6),
    ("resnet152", 60_192_808, 11_513_626_624, 23.0),
    ("plain-18", 11_515_688, 1_794_805_760, None),
    ("plain-34", 21_623_848, 3_644_493_824, None),
    ("msdnet4", 23_958_440, 1_355_606_016, None),
    ("msdnet7", 62_314_472, 3_246_180_864, None),
]
_CIFAR_10 = [
    ("densenet-40-12", 1_019_722, 264_812_928, 5.24),
    ("densenet-100-12", 6_979_642, 1_769_516_448, 4.10),
    ("densenet-100-24", 27_249_082, 6_889_347_744, 3.74),
    ("densenet-bc-40-12", 176_122, 72_365_352, None),
    ("densenet-bc-100-12", 769_162, 287_929_692, 4.51),
    ("densenet-bc-250-24", 15_324_406, 5_418_785_724, 3.62),
    ("densenet-bc-190-40", 25_624_430, 9_301_945_740, 3.46),
    ("densenet-bc-40-36", 1_542_682, 647_298_936, 4.58),
    ("densenet-bc-40-48", 2_733_130, 1_149_867_168, 3.99),
    ("densenet-bc-40-60", 4_261_690, 1_795_836_360, 4.01),
    ("resnet-20", 269_722, 40_551_040, 8.75),
    ("resnet-32", 464_154, 68_862_592, 7.51),
    ("resnet-44", 658_586, 97_174_144, 7.17),
    ("resnet-56", 853_018, 125_485_696, 6.97),
    ("resnet-110", 1_727_962, 252_887_680, 6.43),
    ("resnet-1202", 19_421_274, 2_829_238_912, 7.93),
    ("plain-20", 269_722, 40_551_040, None),
    ("plain-56", 853_018, 125_485_696, None),
    ("resnet-164", 1_703_258, 247_646_720, None),
    ("resnet-1001", 10_327_706, 1_490_995_712, 4.62),
    ("stochastic-resnet-110", 1_727_962, 252_887_680, None),
    ("wide-resnet-16-8", 10_961_370, 1_548_145_664, None),
    ("wide-resnet-28-10", 36_479_194, 5_243_328_768, None),
    ("highway-32", 491_594, 72_794_752, None),
    ("fractalnet-20", 33_724_618, 845_222_912, None),
]
_CIFAR_100 = [
    ("msdnet-anytime", 3_067_960, 75_487_744, None),
    ("msdnet-budgeted", 2_078_924, 58_087_936, None),
]


def list_models() -> list[Preset]:
    """Every preset, counted with its paper's input size and number of classes."""
    tables: dict[str, list] = {
        "ImageNet": _IMAGENET,
        "CIFAR-10": _CIFAR_10,
        "CIFAR-100": _CIFAR_100,
    }
    return [
        Preset(name, parameters, multiply_adds, dataset, error, default_weights(name))
        for dataset, rows in tables.items()
        for name, parameters, multiply_adds, error in rows
    ]
