"""The part of the plugin API that loads MLIR and LLVM. Import it only while compiling."""

from gpubuild._compiler.effects import VIEWS
from gpubuild._compiler.ir import (
    arguments,
    attribute,
    body,
    constant_value,
    create,
    error_at,
    in_memory_space,
    is_memref,
    kernels,
    produce_as,
    replace,
    run_passes,
    symbol,
    walk,
)
from gpubuild._compiler.pipeline import LLVMCompiler
from gpubuild._compiler.rewrites.retype import map_memory_spaces
from gpubuild._compiler.rewrites.shuffles import Shuffle, refuse_shuffles
from gpubuild._compiler.rewrites.storage import store_as
from gpubuild._compiler.tools import run_tool, toolchain_file

__all__ = [
    "VIEWS",
    "LLVMCompiler",
    "Shuffle",
    "arguments",
    "attribute",
    "body",
    "constant_value",
    "create",
    "error_at",
    "in_memory_space",
    "is_memref",
    "kernels",
    "map_memory_spaces",
    "produce_as",
    "refuse_shuffles",
    "replace",
    "run_passes",
    "run_tool",
    "store_as",
    "symbol",
    "toolchain_file",
    "walk",
]
