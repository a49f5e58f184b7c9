"""The families of networks. To add one, write its entry here and its builder in `models`.

Published errors are in percent: top-1 on one crop for ImageNet, and with flips and shifts for
CIFAR-10. docs/models.md has the sources. Tests check the counts against built models.
"""

from typing import Any

from densenet_keras.catalog.entries import Family, Weights
from densenet_keras.errors import InputError

MAX_DEPTH = 5000


def units_per_block(depth: int, step: int, fixed: int) -> int:
    """Solve depth = step * units + fixed."""
    units, remainder = divmod(depth - fixed, step)
    if depth > MAX_DEPTH:
        raise InputError(f"A depth of {depth} is past the limit of {MAX_DEPTH}.")
    if remainder or units < 1:
        nearest = " or ".join(
            str(step * n + fixed) for n in sorted({max(units, 1), units + 1}) if n > 0
        )
        raise InputError(
            f"This network cannot have depth {depth}: its depth is {step}n + {fixed}. "
            f"Use {nearest}."
        )
    return units


def _timm(name: str, crop: float, revision: str) -> Weights:
    return Weights(name, f"timm/{name}", revision, "Apache-2.0", crop)


# Depth: (layers in each block, growth rate)
IMAGENET_DENSENETS: dict[int, tuple[tuple[int, ...], int]] = {
    121: ((6, 12, 24, 16), 32),
    161: ((6, 12, 36, 24), 48),
    169: ((6, 12, 32, 32), 32),
    201: ((6, 12, 48, 32), 32),
    264: ((6, 12, 64, 48), 32),
}


def _imagenet_densenet(depth: str) -> dict[str, Any]:
    blocks, growth_rate = IMAGENET_DENSENETS[int(depth)]
    return {"blocks": blocks, "growth_rate": growth_rate}


def _cifar_densenet(variant: str | None, depth: str, growth_rate: str) -> dict[str, Any]:
    variant = variant or ""
    return {
        "depth": int(depth),
        "growth_rate": int(growth_rate),
        "bottleneck": "b" in variant,
        "compression": 0.5 if "c" in variant else 1.0,
    }


DENSENET = Family(
    "densenet",
    builder="densenet:DenseNet",
    names={
        r"densenet(121|161|169|201|264)": _imagenet_densenet,
        r"densenet-(?:(bc|b|c)-)?(\d+)-(\d+)": _cifar_densenet,
    },
    presets={
        "ImageNet": [
            ("densenet121", 7_978_856, 2_834_161_664, 25.02),
            ("densenet161", 28_681_000, 7_727_907_072, 22.2),
            ("densenet169", 14_149_480, 3_359_843_328, 23.80),
            ("densenet201", 20_013_928, 4_291_365_888, 22.58),
            ("densenet264", 33_337_704, 5_751_653_376, 22.15),
        ],
        "CIFAR-10": [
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
        ],
    },
    weights=[
        _timm("densenet121.tv_in1k", 0.875, "f0d0f2698a02cb133b09d48396db6e1e46fe9f3b"),
        _timm("densenet121.ra_in1k", 0.875, "92007b6200e0b4a4fe68cb4e3947022a928aaaae"),
        _timm("densenet201.tv_in1k", 0.875, "8d2e0f14ef7363343a1a15d6535db01e161ab3a9"),
        # No commit of these has been compared with timm, so none is pinned.
        _timm("densenet161.tv_in1k", 0.875, "main"),
        _timm("densenet169.tv_in1k", 0.875, "main"),
    ],
)

# Depth: (units in each stage, bottleneck)
IMAGENET_RESNETS: dict[int, tuple[tuple[int, ...], bool]] = {
    18: ((2, 2, 2, 2), False),
    34: ((3, 4, 6, 3), False),
    50: ((3, 4, 6, 3), True),
    101: ((3, 4, 23, 3), True),
    152: ((3, 8, 36, 3), True),
}


def _imagenet_resnet(depth: str, **options: Any) -> dict[str, Any]:
    blocks, bottleneck = IMAGENET_RESNETS[int(depth)]
    return {"blocks": blocks, "bottleneck": bottleneck, **options}


def _cifar_resnet(depth: str, step: int = 6, fixed: int = 2, **options: Any) -> dict[str, Any]:
    return {"blocks": (units_per_block(int(depth), step, fixed),) * 3, "stem": "cifar", **options}


def _preactivation_resnet(depth: str) -> dict[str, Any]:
    # The paper's networks have bottlenecks from depth 164 on.
    if int(depth) < 164:
        return _cifar_resnet(depth, preactivation=True)
    return _cifar_resnet(depth, 9, preactivation=True, bottleneck=True, shortcut="projection")


RESNET = Family(
    "resnet",
    builder="resnet:ResNet",
    names={
        r"resnet(18|34|50|101|152)": _imagenet_resnet,
        r"plain-?(18|34)": lambda depth: _imagenet_resnet(depth, shortcut="none"),
        r"resnet-(164|1001)": _preactivation_resnet,
        r"resnet-(\d+)": _cifar_resnet,
        r"plain-(\d+)": lambda depth: _cifar_resnet(depth, shortcut="none"),
        r"preact-resnet-(\d+)": _preactivation_resnet,
        r"stochastic-resnet-(\d+)": lambda depth: _cifar_resnet(depth, stochastic_depth=0.5),
        r"highway-(\d+)": lambda depth: _cifar_resnet(depth, highway=True),
        r"wide-resnet-(\d+)-(\d+)": lambda depth, width: _cifar_resnet(
            depth, fixed=4, width=int(width), preactivation=True, shortcut="projection"
        ),
    },
    presets={
        "ImageNet": [
            ("resnet18", 11_689_512, 1_814_073_344, None),
            ("resnet34", 21_797_672, 3_663_761_408, None),
            ("resnet50", 25_557_032, 4_089_184_256, 24.7),
            ("resnet101", 44_549_160, 7_801_405_440, 23.6),
            ("resnet152", 60_192_808, 11_513_626_624, 23.0),
            ("plain-18", 11_515_688, 1_794_805_760, None),
            ("plain-34", 21_623_848, 3_644_493_824, None),
        ],
        "CIFAR-10": [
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
        ],
    },
    weights=[
        _timm("resnet18.a1_in1k", 0.95, "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
        _timm("resnet34.a1_in1k", 0.95, "0e8757122c4c09b15fb9300c0fd09b3fe89e28bf"),
        _timm("resnet50.a1_in1k", 0.95, "767268603ca0cb0bfe326fa87277f19c419566ef"),
        # No commit of these has been compared with timm, so none is pinned.
        _timm("resnet101.a1_in1k", 0.95, "main"),
        _timm("resnet152.a1_in1k", 0.95, "main"),
    ],
)

FRACTALNET = Family(
    "fractalnet",
    builder="fractalnet:FractalNet",
    names={
        r"fractalnet-(5|10|20|40|80|160)": lambda depth: {"columns": (int(depth) // 5).bit_length()}
    },
    presets={"CIFAR-10": [("fractalnet-20", 33_724_618, 845_222_912, None)]},
)

# The named ones are the configurations of the authors' PyTorch release.
MSDNET = Family(
    "msdnet",
    builder="msdnet:MSDNet",
    names={
        r"msdnet-anytime": lambda: {"exits": (4, 2, 2, 2, 2, 2, 2), "classes": 100},
        r"msdnet-budgeted": lambda: {"exits": (1, 2, 3, 4, 5), "classes": 100},
        r"msdnet(4|7)": lambda step: {"exits": (int(step),) * 5, "stem": "imagenet"},
        r"msdnet-(\d+(?:-\d+)+)": lambda exits: {"exits": tuple(map(int, exits.split("-")))},
    },
    presets={
        "ImageNet": [
            ("msdnet4", 23_958_440, 1_355_606_016, None),
            ("msdnet7", 62_314_472, 3_246_180_864, None),
        ],
        "CIFAR-100": [
            ("msdnet-anytime", 3_067_960, 75_487_744, None),
            ("msdnet-budgeted", 2_078_924, 58_087_936, None),
        ],
    },
)

DINOV2 = Family(
    "dinov2",
    builder="dinov2:DINOv2",
    names={r"dinov2-small": lambda: {"blocks": (3, 3, 3, 3), "width": 384, "heads": 6}},
    presets={"ImageNet": [("dinov2-small", 22_825_192, 6_124_329_984, None)]},
    weights=[
        Weights(
            "dinov2-small.lvd142m",
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            "Apache-2.0",
            crop=0.875,
        )
    ],
    side_multiple=14,
)

FAMILIES = (DENSENET, RESNET, FRACTALNET, MSDNET, DINOV2)
