"""A winner as a function of PyTorch tensors or NumPy arrays, launched in this process."""

from __future__ import annotations

import ctypes
import importlib.util
import json
import linecache
import numbers
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy

from lode import program
from lode.errors import InputError, LodeError, UnsupportedError

Plan = dict[str, Any]
Launcher = Callable[[Sequence[Any]], None]

MAX_DYNAMIC_SHARED_SIZE_BYTES = 8  # a CUfunction_attribute


def type_name(value: Any) -> str:
    return str(value.dtype).removeprefix("torch.").removesuffix("fn")


def address_of(buffer: Any) -> int:
    return int(buffer.ctypes.data if isinstance(buffer, numpy.ndarray) else buffer.data_ptr())


def pack(argument: Plan, value: Any) -> Any:
    """Returns an array that holds the scalar, or the buffer's address."""
    if "count" in argument:
        return numpy.array([address_of(value)], numpy.uintp)
    if argument["type"] == "bfloat16":
        bits = numpy.array([value], numpy.float32).view(numpy.uint32)
        return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(numpy.uint16)
    return numpy.array([value], argument["type"])


def cpu_launcher(binary: Path, plan: Plan) -> Launcher:
    library = ctypes.CDLL(str(binary))
    places = [place for launch in plan["launches"] for place in launch["arguments"]]

    def launch(values: Sequence[Any]) -> None:
        packed = [pack(*pair) for pair in zip(plan["arguments"], values, strict=True)]
        slots = [
            address_of(values[i] if "count" in plan["arguments"][i] else packed[i]) for i in places
        ]
        for number in range(len(plan["launches"])):
            library[f"lode_launch_{number}"]((ctypes.c_void_p * len(slots))(*slots))

    return launch


def cuda_launcher(binary: Path, plan: Plan) -> Launcher:
    import torch

    if any(launch["has_tensor_maps"] for launch in plan["launches"]):
        raise UnsupportedError("a winner with tensor maps cannot be called from Python")
    driver, code, handle = ctypes.CDLL("libcuda.so.1"), binary.read_bytes(), ctypes.c_void_p

    def call(name: str, *arguments: Any) -> None:
        if status := driver[name](*arguments):
            text = ctypes.c_char_p(b"an unknown error")
            driver.cuGetErrorString(status, ctypes.byref(text))
            raise LodeError(f"{name}: {(text.value or b'').decode()}")

    @cache
    def load_on(device: int) -> tuple[list[Any], list[tuple[Any, Any, int]]]:
        torch.cuda.synchronize(device)  # This makes the device's context current in this thread.
        module, functions, symbols = handle(), [], []
        call("cuModuleLoadData", ctypes.byref(module), code)
        for step in plan["launches"]:
            function = handle()
            call("cuModuleGetFunction", ctypes.byref(function), module, step["name"].encode())
            shared = step["shared_bytes"]
            call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
            functions.append(function)
        for name, place in plan["symbols"].items():
            address, size = handle(), ctypes.c_size_t()
            found = ctypes.byref(address), ctypes.byref(size)
            call("cuModuleGetGlobal_v2", *found, module, name.encode())
            symbols.append((address, size.value, place))
        return functions, symbols

    def launch(values: Sequence[Any]) -> None:
        device = next(value.device for value in values if isinstance(value, torch.Tensor))
        packed = [pack(*pair) for pair in zip(plan["arguments"], values, strict=True)]
        with torch.cuda.device(device):
            functions, symbols = load_on(device.index)
            stream = handle(torch.cuda.current_stream().cuda_stream)
            for address, size, place in symbols:
                length = ctypes.c_size_t(min(size, values[place].nbytes))
                source = handle(address_of(values[place]))
                call("cuMemcpyDtoDAsync_v2", address, source, length, stream)
            for function, step in zip(functions, plan["launches"], strict=True):
                slots = [address_of(packed[place]) for place in step["arguments"]]
                shape = *step["grid"], *step["block"], step["shared_bytes"]
                parameters = (handle * len(slots))(*slots)
                if step["cooperative"]:
                    call("cuLaunchCooperativeKernel", function, *shape, stream, parameters)
                else:
                    call("cuLaunchKernel", function, *shape, stream, parameters, None)

    return launch


def triton_launcher(source: Path) -> Launcher:
    """Runs what `lode export` wrote. Triton reads a kernel's text when the kernel is defined."""
    specification = importlib.util.spec_from_file_location(source.stem, source)
    assert specification and specification.loader
    module = importlib.util.module_from_spec(specification)
    text = source.read_text()
    linecache.cache[str(source)] = len(text), None, text.splitlines(keepends=True), str(source)
    specification.loader.exec_module(module)
    return lambda values: module.lode_launch(*values)


class Winner:
    """Takes the problem's arguments, by place or by name, and writes its outputs in place.

    A scalar that is left out has the value with which it was tuned. The launch was worked out for
    one size, so buffers and whole numbers must be those of that size.
    """

    def __init__(self, best: Plan, plan: Plan, launcher: Launcher) -> None:
        self.config: dict[str, Any] = best["config"]
        self.size: dict[str, Any] = best["size"]
        self.arguments: list[Plan] = plan["arguments"]
        self.place = "cpu" if plan["backend"] == "cpu" else "cuda"
        self.launcher = launcher

    def check(self, argument: Plan, value: Any) -> None:
        name = argument["name"]
        if "count" not in argument:
            if isinstance(argument["value"], int) and value != argument["value"]:
                raise InputError(f"{name} is {value}, but was tuned as {argument['value']}")
            if not isinstance(value, numbers.Number):
                raise InputError(f"{name} must be a number, not {type(value).__name__}")
            return
        if isinstance(value, numpy.ndarray):
            place, count, is_dense = "cpu", value.size, value.flags.c_contiguous
            if argument["written"] and not value.flags.writeable:
                raise InputError(f"{name} is read-only, but the kernel writes to it")
        elif hasattr(value, "data_ptr"):
            place, count, is_dense = value.device.type, value.numel(), value.is_contiguous()
        else:
            raise InputError(f"{name} must be a tensor or an array, not {type(value).__name__}")
        if (type_name(value), count, place) != (argument["type"], argument["count"], self.place):
            raise InputError(
                f"{name} must be {argument['count']} of {argument['type']} on {self.place}, "
                f"but is {count} of {type_name(value)} on {place}"
            )
        if not is_dense:
            raise InputError(f"{name} must be contiguous")

    def __call__(self, *positional: Any, **named: Any) -> None:
        names = [argument["name"] for argument in self.arguments]
        if len(positional) > len(names) or not named.keys() <= set(names[len(positional) :]):
            raise InputError(f"the kernel takes ({', '.join(names)})")
        given = dict(zip(names, positional, strict=False)) | named
        values = [given.get(each["name"], each.get("value")) for each in self.arguments]
        for argument, value in zip(self.arguments, values, strict=True):
            self.check(argument, value)
        self.launcher(values)


def load(run: Path, best: Plan) -> Winner:
    with tempfile.TemporaryDirectory(prefix="lode-") as folder:
        binary, source = Path(folder, "winner"), Path(folder, "winner.py")
        plan = json.loads(program.output_of("reproduce", run, best["trial"], "--binary", binary))
        if plan["language"] == "triton":
            program.output_of("export", run, "--trial", best["trial"], "-o", source)
            return Winner(best, plan, triton_launcher(source))
        if plan["backend"] not in ("cpu", "cuda"):
            raise UnsupportedError(
                f"a winner in {plan['language']} cannot be called from Python; "
                "`lode export --format source` gives its source"
            )
        make = cpu_launcher if plan["backend"] == "cpu" else cuda_launcher
        return Winner(best, plan, make(binary, plan))
