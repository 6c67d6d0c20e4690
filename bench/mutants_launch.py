"""Compiles and launches a kernel with nothing of lode's, between canaries."""

import ctypes
import mmap
import subprocess
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
from harness import Config
from mutants_subject import Subject, evaluate, load_variant
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Arguments = dict[str, int | float | Floats]
# Gives each array after the launch, with its margins. The flag moves C's arrays to the other fence.
Launch = Callable[[Config, Arguments, bool], dict[str, tuple[Floats, Floats, Floats]]]

# A NaN, so that reading it shows too; a signalling one, so that a sum of canaries is not a canary.
CANARY = np.uint32(0x7FA0BEEF)
MARGIN = 1 << 15
FENCE_BYTES = 1 << 24


class CompileError(Exception):
    pass


def canaries(count: int) -> Floats:
    return np.full(count, CANARY).view(np.float32)


def padded(array: Floats) -> Floats:
    return np.concatenate([canaries(MARGIN), array, canaries(MARGIN)])


def split(whole: Floats, start: int, count: int) -> tuple[Floats, Floats, Floats]:
    return whole[:start], whole[start : start + count], whole[start + count :]


def defines(subject: Subject) -> list[str]:
    return [f"-D{name}={value}" for name, value in subject.config.items()]


def scalar(value: int | float) -> ctypes.c_int | ctypes.c_float:
    return ctypes.c_int(value) if isinstance(value, int) else ctypes.c_float(value)


def shape(subject: Subject, size: Config) -> tuple[tuple[int, ...], tuple[int, ...]]:
    variant, names = load_variant(subject.language, subject.kernel), subject.config | size
    grid, block = (tuple(evaluate(e, names) for e in variant[key]) for key in ("grid", "block"))
    return grid, block


def fenced(count: int) -> Floats:
    """Whole pages of canaries between pages that cannot be touched, even to read."""
    length = -(-4 * count // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, length + 2 * FENCE_BYTES, mmap.MAP_PRIVATE), np.uint8)
    for offset in (0, FENCE_BYTES + length):
        address = ctypes.c_void_p(memory.ctypes.data + offset)
        if ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(FENCE_BYTES), 0):
            raise OSError("mprotect failed")
    pages = memory[FENCE_BYTES : FENCE_BYTES + length].view(np.float32)
    pages[:] = canaries(len(pages))
    return pages


def build_c(subject: Subject) -> Launch:
    with tempfile.NamedTemporaryFile(suffix=".so") as library:
        command = ["cc", "-O3", "-march=native", "-shared", "-fPIC", *defines(subject)]
        command += ["-o", library.name, "-xc", "-"]
        if subprocess.run(command, input=subject.source.encode(), capture_output=True).returncode:
            open(library.name, "a").close()  # a failed link removes it
            raise CompileError
        function = ctypes.CDLL(library.name)[subject.kernel]

    def launch(size: Config, arguments: Arguments, at_end: bool) -> dict[str, Any]:
        values: list[Any] = []
        arrays = {}
        for name, value in arguments.items():
            if isinstance(value, np.ndarray):
                pages = fenced(len(value))
                arrays[name] = split(pages, len(pages) - len(value) if at_end else 0, len(value))
                arrays[name][1][:] = value
                values.append(ctypes.c_void_p(arrays[name][1].ctypes.data))
            else:
                values.append(scalar(value))
        function(*values)
        return arrays

    return launch


class OpenCL:
    """The first device of the first platform."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libOpenCL.so.1")
        platform, self.device = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("GetPlatformIDs", 1, ctypes.byref(platform), None)
        any_type = ctypes.c_uint64(0xFFFFFFFF)
        self.call("GetDeviceIDs", platform, any_type, 1, ctypes.byref(self.device), None)
        self.context = self.create("Context", None, 1, ctypes.byref(self.device), None, None)
        self.queue = self.create("CommandQueue", self.context, self.device, ctypes.c_uint64(0))

    def call(self, name: str, *arguments: Any) -> None:
        if status := self.library[f"cl{name}"](*arguments):
            raise OSError(f"cl{name} gave {status}")

    def create(self, name: str, *arguments: Any) -> ctypes.c_void_p:
        function, status = self.library[f"clCreate{name}"], ctypes.c_int()
        function.restype = ctypes.c_void_p
        handle = function(*arguments, ctypes.byref(status))
        if status.value:
            raise OSError(f"clCreate{name} gave {status.value}")
        return ctypes.c_void_p(handle)


def build_opencl(subject: Subject) -> Launch:
    cl, size_t, read_write = OpenCL(), ctypes.c_size_t, ctypes.c_uint64(1)
    text = ctypes.c_char_p(subject.source.encode())
    program = cl.create("ProgramWithSource", cl.context, 1, ctypes.byref(text), None)
    try:
        cl.call("BuildProgram", program, 0, None, " ".join(defines(subject)).encode(), None, None)
    except OSError as error:
        raise CompileError from error
    kernel = cl.create("Kernel", program, subject.kernel.encode())

    def copy(direction: str, buffer: ctypes.c_void_p, host: Floats) -> None:
        span = size_t(0), size_t(host.nbytes), ctypes.c_void_p(host.ctypes.data)
        cl.call(f"Enqueue{direction}Buffer", cl.queue, buffer, 1, *span, 0, None, None)

    def launch(size: Config, arguments: Arguments, at_end: bool) -> dict[str, Any]:
        held = {}
        for index, (name, value) in enumerate(arguments.items()):
            passed: Any
            if isinstance(value, np.ndarray):
                host = padded(value)
                whole = cl.create("Buffer", cl.context, read_write, size_t(host.nbytes), None)
                copy("Write", whole, host)
                region = (size_t * 2)(4 * MARGIN, value.nbytes)
                passed = cl.create("SubBuffer", whole, read_write, 0x1220, region)
                held[name] = host, whole, passed
            else:
                passed = scalar(value)
            width = size_t(ctypes.sizeof(passed))
            cl.call("SetKernelArg", kernel, index, width, ctypes.byref(passed))
        grid, block = shape(subject, size)
        items = (size_t * 3)(*(g * b for g, b in zip(grid, block, strict=True)))
        extents = len(grid), None, items, (size_t * 3)(*block)
        cl.call("EnqueueNDRangeKernel", cl.queue, kernel, *extents, 0, None, None)
        cl.call("Finish", cl.queue)
        for host, whole, part in held.values():
            copy("Read", whole, host)
            cl.call("ReleaseMemObject", part)
            cl.call("ReleaseMemObject", whole)
        return {name: split(h, MARGIN, len(h) - 2 * MARGIN) for name, (h, _, _) in held.items()}

    return launch


def build_cuda(subject: Subject) -> Launch:
    import cupy  # here, since a CUDA context does not survive a fork

    options = ("--std=c++17", *defines(subject))
    try:
        module = cupy.RawModule(
            code=subject.source, options=options, name_expressions=[subject.kernel]
        )
        kernel = module.get_function(subject.kernel)
    except cupy.cuda.compiler.CompileException as error:
        raise CompileError from error
    variant = load_variant("cuda", subject.kernel)

    def launch(size: Config, arguments: Arguments, at_end: bool) -> dict[str, Any]:
        wholes, passed = {}, {}
        for name, value in arguments.items():
            if isinstance(value, np.ndarray):
                wholes[name] = cupy.asarray(padded(value))
                passed[name] = wholes[name][MARGIN:-MARGIN]
            else:
                passed[name] = np.int32(value) if isinstance(value, int) else np.float32(value)
        for symbol, name in variant.get("symbols", {}).items():
            target = cupy.ndarray(passed[name].shape, cupy.float32, module.get_global(symbol))
            target.set(arguments[name])
        kernel(*shape(subject, size), tuple(passed[n] for n in variant.get("arguments", passed)))
        return {name: split(w.get(), MARGIN, len(w) - 2 * MARGIN) for name, w in wholes.items()}

    return launch


BUILDERS = {"c": build_c, "opencl": build_opencl, "cuda": build_cuda}
