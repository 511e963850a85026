"""What gpubuild knows about each array library. It imports none: the caller already has."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from gpubuild._errors import ArgumentTypeError, ArgumentValueError

# Where an array lives, in DLPack's terms: a DLDeviceType and an ordinal. None is host memory.
Place = tuple[int, int] | None


class View(NamedTuple):
    """An array as a launch sees it. Strides are in bytes."""

    array: Any
    library: Library
    place: Place
    address: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    read_only: bool = False


class Library:
    def view(self, array: Any) -> View:
        raise NotImplementedError

    def current_stream(self, view: View) -> int:
        """The stream on which the library would now queue work for a device array."""
        return 0

    def mark_written(self, array: Any) -> None:
        pass


@functools.cache
def _dtype_name(dtype: Any) -> str:
    # Unlike `name`, str() shows a foreign byte order.
    return str(dtype).removeprefix("torch.")


class _NumPy(Library):
    def view(self, array: Any) -> View:
        address, read_only = array.__array_interface__["data"]
        dtype = _dtype_name(array.dtype)
        return View(array, self, None, address, dtype, array.shape, array.strides, read_only)


class _CuPy(Library):
    def view(self, array: Any) -> View:
        place = (int(array.__dlpack_device__()[0]), array.device.id)
        dtype = _dtype_name(array.dtype)
        return View(array, self, place, array.data.ptr, dtype, array.shape, array.strides)

    def current_stream(self, view: View) -> int:
        return stream_handle(sys.modules["cupy"].cuda.get_current_stream(view.array.device.id))


class _PyTorch(Library):
    def __init__(self) -> None:
        self._places: dict[Any, Place] = {}

    def view(self, array: Any) -> View:
        if array.layout is not sys.modules["torch"].strided or array.is_nested:
            raise ArgumentTypeError("is a sparse or nested tensor")
        if array.is_conj() or array.is_neg():
            raise ArgumentValueError(
                "is conjugated or negated lazily; call resolve_conj() or resolve_neg() on it"
            )
        try:
            place, address = self._place(array), array.data_ptr()
        except (RuntimeError, ValueError, BufferError) as error:
            raise ArgumentValueError(f"has no memory that a kernel can use: {error}") from None
        if not address and array.numel():
            raise ArgumentValueError("has no memory that a kernel can use")
        size = array.element_size()
        strides = tuple([stride * size for stride in array.stride()])
        dtype = _dtype_name(array.dtype)
        return View(array, self, place, address, dtype, tuple(array.shape), strides)

    def _place(self, tensor: Any) -> Place:
        device = tensor.device
        if device not in self._places:
            kind, ordinal = tensor.__dlpack_device__()
            self._places[device] = None if device.type == "cpu" else (int(kind), ordinal)
        return self._places[device]

    def current_stream(self, view: View) -> int:
        device = view.array.device
        return stream_handle(sys.modules["torch"].get_device_module(device).current_stream(device))

    def mark_written(self, array: Any) -> None:
        # Otherwise autograd would compute gradients from values that have changed since.
        sys.modules["torch"].autograd.graph.increment_version(array)


_LIBRARIES = {
    ("numpy", "ndarray"): _NumPy(),
    ("torch", "Tensor"): _PyTorch(),
    ("cupy", "ndarray"): _CuPy(),
}


@functools.cache
def _viewer(array_type: type) -> Callable[[Any], View]:
    for (module, name), library in _LIBRARIES.items():
        if issubclass(array_type, getattr(sys.modules.get(module), name, ())):
            return library.view
    raise ArgumentTypeError(f"must be a NumPy, PyTorch or CuPy array, not {array_type.__name__}")


def view_of(array: object) -> View:
    """Describe an array. An error's message continues a sentence that names the argument."""
    array_type: type = type(array)
    return _viewer(array_type)(array)


def stream_handle(stream: Any) -> int:
    """The driver's handle of a library's stream object."""
    if protocol := getattr(stream, "__cuda_stream__", None):
        return int(protocol()[1])
    for attribute in ("cuda_stream", "native_handle", "ptr"):
        if isinstance(handle := getattr(stream, attribute, None), int):
            return handle
    if type(stream) is not int and not hasattr(stream, "getPtr"):  # The bindings' own handles.
        raise ArgumentTypeError(
            f"stream must be a library's stream object or a raw handle, not {type(stream).__name__}"
        )
    if not 0 <= int(stream) < 2**64:
        raise ArgumentValueError(f"stream {stream} is not a valid handle")
    return int(stream)
