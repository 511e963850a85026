"""Checking a launch's grid, block, cluster and shared memory."""

from __future__ import annotations

import math

from gpubuild._errors import ArgumentTypeError, ArgumentValueError
from gpubuild._model import Dim3, Entry
from gpubuild._runtime.scalars import plain_number
from gpubuild.plugin import Device, Function, Geometry


def count(name: str, value: object, least: int) -> int:
    number = plain_number(value)
    if not isinstance(number, int) or isinstance(number, bool):
        raise ArgumentTypeError(f"{name} takes integers, not {type(value).__name__}")
    if number < least:
        raise ArgumentValueError(f"{name} must be at least {least}, not {number}")
    return number


def dimensions(name: str, value: object, least: int = 1) -> Dim3:
    if not isinstance(value, tuple | list):
        return (count(name, value, least), 1, 1)
    if not 1 <= len(value) <= 3:
        raise ArgumentValueError(f"{name} takes one to three integers, not {len(value)}")
    x, y, z = [count(name, item, least) for item in value] + [1] * (3 - len(value))
    return (x, y, z)


def _settled(name: str, given: Dim3 | None, fixed: Dim3 | None) -> Dim3 | None:
    if given and fixed and given != fixed:
        raise ArgumentValueError(f"{name} is {given}, but the kernel's source fixes it at {fixed}")
    return given or fixed


def settle(
    entry: Entry, grid: Dim3, block: Dim3 | None, cluster: Dim3 | None, shared: int
) -> Geometry:
    """Combine the caller's sizes with those that the kernel was compiled for."""
    if 0 not in grid:
        _settled("grid", grid, entry.grid)
    block = _settled("block", block, entry.block)
    if block is None:
        raise ArgumentTypeError("needs block=, since its source does not fix the block size")
    cluster = _settled("cluster", cluster, entry.cluster)
    return Geometry(grid, block, None if cluster == (1, 1, 1) else cluster, shared)


def check_limits(geometry: Geometry, device: Device, function: Function) -> None:
    grid, block, cluster, shared = geometry
    for name, sizes, limits in (
        ("grid", grid, device.max_grid),
        ("block", block, device.max_block),
    ):
        if sizes[0] > limits[0] or sizes[1] > limits[1] or sizes[2] > limits[2]:
            raise ArgumentValueError(f"{name} {sizes} is past the limit of {limits} on {device}")
    if (threads := math.prod(block)) > function.max_threads:
        raise ArgumentValueError(
            f"block {block} has {threads} threads, past this kernel's limit of "
            f"{function.max_threads} on {device}"
        )
    if shared + function.static_shared > device.max_shared:
        raise ArgumentValueError(
            f"shared memory of {shared} dynamic and {function.static_shared} static bytes is past "
            f"the limit of {device.max_shared} on {device}"
        )
    if cluster:
        if math.prod(cluster) > device.max_cluster:
            raise ArgumentValueError(
                f"cluster {cluster} is past the limit of {device.max_cluster} in all on {device}"
            )
        if any(blocks % size for blocks, size in zip(grid, cluster, strict=True)):
            raise ArgumentValueError(f"grid {grid} is not a multiple of cluster {cluster}")
