"""A call's arrays and scalars, as the arguments of a problem."""

from __future__ import annotations

import ctypes
import os
from pathlib import Path
from typing import Any

import numpy

from lode.errors import InputError, UnsupportedError
from lode.values import TYPES, expression_of, is_tensor

MOST_MEMBERS = 256  # of a type in a problem file
POINTER_MEMORY_TYPE, MEMORY_OF_HOST = 2, 1  # from cuda.h


def is_buffer(value: Any) -> bool:
    return isinstance(value, numpy.ndarray) or is_tensor(value) or hasattr(value, "__dlpack__")


def on_host(value: Any) -> Any:
    """Returns a NumPy array for an array of NumPy, CuPy or PyTorch. NumPy lacks PyTorch's narrow
    floating types, so those come as their bytes."""
    if is_tensor(value):
        import torch

        value = value.detach().cpu()
        try:
            return value.numpy()
        except TypeError:
            return value.contiguous().view(torch.uint8).numpy()
    return value.get() if hasattr(value, "__cuda_array_interface__") else numpy.asarray(value)


def is_pinned(array: Any) -> bool:
    """Whether CUDA has page-locked its memory, which only a driver that is loaded can have done."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    kind, address = ctypes.c_uint(), ctypes.c_uint64(array.ctypes.data)
    failure = driver.cuPointerGetAttribute(ctypes.byref(kind), POINTER_MEMORY_TYPE, address)
    return not failure and kind.value == MEMORY_OF_HOST


def describe_scalar(name: str, value: Any, takes_structures: bool) -> dict[str, Any]:
    if not isinstance(value, numpy.generic):
        raise TypeError(f"{name} must be a NumPy array or scalar, not {type(value).__name__}")
    if isinstance(value, numpy.bool_):
        value = numpy.uint8(value)
    if takes_structures and value.dtype.kind in "Vc" and not value.dtype.hasobject:
        words = numpy.frombuffer(value.tobytes(), "uint8" if value.nbytes % 4 else "uint32")
        if words.size > MOST_MEMBERS:
            raise UnsupportedError(f"{name} is a structure too large to pass by value")
        return {"name": name, "type": f"{words.dtype}[{words.size}]", "value": words.tolist()}
    if value.dtype.name not in TYPES:
        raise UnsupportedError(f"{name} is a scalar of {value.dtype}, which lode cannot pass")
    return {"name": name, "type": value.dtype.name, "value": expression_of(value.item())}


class Buffer:
    """An array, with its elements in the order in which they lie in memory."""

    def __init__(self, name: str, given: Any) -> None:
        self.name, self.given, self.host = name, given, on_host(given)
        self.order: Any = "F" if numpy.isfortran(self.host) else "C"
        dtype = self.host.dtype
        if dtype.hasobject or not dtype.isnative:
            raise InputError(f"{name} has the type {dtype}, which is not one of this machine")
        self.type = dtype.name if dtype.name in TYPES else "uint8"
        if dtype.kind == "c":
            self.type = self.host.real.dtype.name
        if str(given.dtype) == "torch.bfloat16":
            self.type = "bfloat16"
        self.bytes = self.bytes_of(self.host)
        self.width = 2 if self.type == "bfloat16" else numpy.dtype(self.type).itemsize
        self.is_zero = not self.bytes[:4096].any() and not self.bytes.any()

    def is_same_memory(self, other: Buffer, is_host_code: bool) -> bool:
        """A GPU's kernel gets a copy of each array on the host, as in Kernel Tuner."""
        if not is_host_code:
            return self.given is other.given and hasattr(self.given, "__cuda_array_interface__")
        return self.overlaps(other) and (self.bytes.ctypes.data, self.bytes.size) == (
            other.bytes.ctypes.data,
            other.bytes.size,
        )

    def overlaps(self, other: Buffer) -> bool:
        return bool(numpy.may_share_memory(self.bytes, other.bytes))

    def bytes_of(self, array: Any) -> Any:
        return numpy.ascontiguousarray(array.ravel(self.order)).view(numpy.uint8)

    def describe(self, access: str) -> dict[str, Any]:
        return {
            "name": self.name,
            "type": self.type,
            "count": max(self.bytes.size // self.width, 1),
            "access": access,
            "fill": 0 if self.is_zero else {"file": self.name + ".bin"},
        }

    def write(self, folder: Path) -> None:
        if not self.is_zero and not (folder / f"{self.name}.bin").exists():
            self.bytes.tofile(folder / f"{self.name}.bin")

    def write_answer(self, answer: Any, path: Path) -> None:
        if not is_buffer(answer):
            raise TypeError(f"the answer for {self.name} is no array; pass a verify function")
        expected = on_host(answer)
        if expected.size != self.host.size:
            raise InputError(
                f"the answer for {self.name} has {expected.size} elements, not {self.host.size}"
            )
        if not numpy.can_cast(self.host.dtype, expected.dtype):
            raise TypeError(
                f"the answer for {self.name} is {expected.dtype}, not {self.host.dtype}"
            )
        shaped = expected.reshape(self.host.shape).astype(self.host.dtype, copy=False)
        self.bytes_of(shaped).tofile(path)

    def array_of(self, content: Any) -> Any:
        """Gives bytes from the device this array's shape and type, as a tensor if it was one."""
        array = content.view(self.host.dtype).reshape(self.host.shape, order=self.order)
        if not is_tensor(self.given):
            return array
        import torch

        return torch.from_numpy(array).view(self.given.dtype)
