"""NVIDIA's chips, as LLVM 22 and the ptxas of CUDA 12.9 know them."""

_OLDER = (50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90)
_BLACKWELL = (100, 101, 103, 120, 121)

ASSEMBLED = (
    *(f"sm_{number}" for number in _OLDER),
    "sm_90a",
    *(f"sm_{number}{suffix}" for number in _BLACKWELL for suffix in ("", "a", "f")),
)
PTX_ONLY = ("sm_88", "sm_110", "sm_110a", "sm_110f")
DEFAULTS = ("sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120")
PTX_VERSIONS = (*range(60, 66), *range(70, 79), *range(80, 89))
