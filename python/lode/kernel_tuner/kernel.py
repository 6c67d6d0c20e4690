"""Works out one configuration's source and launch, by Kernel Tuner's rules."""

from __future__ import annotations

import math
import os
import re
import shutil
import subprocess
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from lode.errors import InputError, LodeError, LodeWarning, UnsupportedError
from lode.kernel_tuner.callers import CudaUse, cpp_caller, fortran_caller
from lode.kernel_tuner.space import Config, evaluate

BLOCK_NAMES = ["block_size_x", "block_size_y", "block_size_z"]
LANGUAGES = {"cuda": "cuda", "cupy": "cuda", "nvcuda": "cuda", "pycuda": "cuda", "hip": "hip"}
LANGUAGES |= {"opencl": "opencl", "c": "cpp", "fortran": "fortran"}
ENDINGS = {"cuda": "cu", "hip": "hip", "opencl": "cl", "cpp": "cpp", "fortran": "F90"}
WORD = re.compile(r"[A-Za-z_]\w*")
QUALIFIER = re.compile(r"_*(const|restrict|global|constant|volatile)_*")
PLAIN_TYPES = {"float": "float32", "double": "float64", "int": "int32"}


@lru_cache(16)
def words_in(text: str) -> frozenset[str]:
    return frozenset(WORD.findall(text))


def substitute(text: str, config: Config) -> str:
    return WORD.sub(lambda word: str(config.get(word[0], word[0])), text)


def resolve(given: Any, config: Config) -> Any:
    if isinstance(given, str):
        return int(evaluate(given, config))
    return given(config) if callable(given) else given


def divisor_of(given: Any, config: Config) -> Any:
    if isinstance(given, list | tuple):
        return math.prod(divisor_of(each, config) for each in given)
    return resolve(given, config)


def path_of(source: Any) -> Path | None:
    """Returns None if the source is code, or a function that writes code."""
    is_name = isinstance(source, str) and re.fullmatch(r"[^\n(){};]{1,250}\.\w+", source)
    return Path(source).absolute() if is_name or isinstance(source, os.PathLike) else None


def with_known_architectures(option: str, nvcc: str) -> str:
    """Code for an old architecture also runs on later ones. So if nvcc has dropped the one that an
    option names, its oldest serves."""
    if not (named := re.search(r"\b(?:sm|compute)_(\d+)\b", option)):
        return option
    listed = subprocess.run([nvcc, "--list-gpu-code"], capture_output=True, text=True).stdout
    oldest = min(map(int, re.findall(r"sm_(\d+)", listed)), default=0)
    if int(named[1]) >= oldest:
        return option
    warnings.warn(f"this nvcc has no {named[0]}, so sm_{oldest} is used", LodeWarning, stacklevel=7)
    return re.sub(rf"\b(sm|compute)_{named[1]}\b", rf"\1_{oldest}", option)


@dataclass
class Kernel:
    name: str
    source: Any
    problem_size: Any
    divisors: Sequence[Any]
    lang: str | None
    shared: Mapping[str, Any] | None
    compiler: str | None
    options: Sequence[str]
    defines: Mapping[str, Any] | None
    block_names: Sequence[str]
    device: int = 0
    pinned: Mapping[int, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        files = self.source if isinstance(self.source, list) else [self.source]
        self.source = files[0]
        self.folders = [os.getcwd(), *(str(path.parent) for path in map(path_of, files) if path)]
        self.block_names = [*self.block_names, *BLOCK_NAMES[len(self.block_names) :]]
        if unknown := set(self.shared or {}) - {"size"}:
            raise UnsupportedError(f"smem_args takes only 'size', not {unknown.pop()!r}")
        if callable(self.source) and not self.lang:
            raise InputError("give lang, as the source is written by a function")

    @cached_property
    def text(self) -> str:
        if callable(self.source):
            return ""
        if not (path := path_of(self.source)):
            return str(self.source)
        content = path.read_bytes()
        is_wide = content[:2] in (b"\xff\xfe", b"\xfe\xff")
        return content.decode("utf-16" if is_wide else "utf-8-sig", "replace").replace("\r\n", "\n")

    @cached_property
    def language(self) -> str:
        guess = "cuda" if "__global__" in self.text else "c"
        is_opencl = re.search(r"\b(__kernel|kernel\s+void)\b", self.text)
        lang = (self.lang or ("opencl" if is_opencl and guess == "c" else guess)).lower()
        if lang not in LANGUAGES:
            raise UnsupportedError(f"lode does not tune lang={self.lang!r}")
        path = path_of(self.source)
        ending = path.suffix.lower() if path else ""
        compiler = os.path.basename(self.compiler or "")
        if lang == "c" and (re.search("fort|ftn|ifx|flang", compiler) or ending.startswith(".f")):
            return "fortran"
        return LANGUAGES[lang]

    @property
    def is_host_code(self) -> bool:
        return self.language in ("cpp", "fortran")

    @cached_property
    def calls_cuda(self) -> bool:
        """Whether it is host code for nvcc, which as in Kernel Tuner takes the place of g++."""
        compiler = os.path.basename(self.compiler or "g++")
        path = path_of(self.source)
        signs = r"__global__|__syncthreads|threadIdx|<<<|#include <cuda|cudaMemcpy"
        is_cuda = bool(re.search(signs, self.text) or (path and path.suffix == ".cu"))
        return self.language == "cpp" and (compiler == "nvcc" or (compiler == "g++" and is_cuda))

    def warn_of_files(self) -> None:
        if self.is_host_code and re.search(r"\b(fopen|[io]?fstream)\b", self.text):
            text = f"{self.name} runs confined, in another folder, and cannot write to yours"
            warnings.warn(text, LodeWarning, stacklevel=5)

    def variables(self) -> dict[str, str]:
        """Lets host code have the variables that it asks for by name, and names its compiler."""
        asked = re.findall(r"""(?i)(?:getenv|environment_variable)\s*\(\s*["'](\w+)""", self.text)
        allowed = " ".join([os.environ.get("LODE_ENVIRONMENT", ""), *asked]).strip()
        return {"LODE_ENVIRONMENT": allowed} | self.compiler_variables()

    def compiler_variables(self) -> dict[str, str]:
        if self.calls_cuda:
            named = self.compiler if (self.compiler or "").endswith("nvcc") else "nvcc"
            toolkit = os.path.join(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
            if not (nvcc := shutil.which(str(named)) or shutil.which("nvcc", path=toolkit)):
                raise LodeError("host code that calls CUDA needs nvcc; load CUDA's module")
            return {"LODE_CXX": os.path.abspath(nvcc)}
        name = {"cpp": "LODE_CXX", "fortran": "LODE_FC"}.get(self.language)
        return {name: self.compiler} if name and self.compiler else {}

    def absolute_options(self) -> list[str]:
        """The compiler runs elsewhere, so folders in options must not be relative."""
        options = list(self.options)
        for place, option in enumerate(options):
            if option[:2] in ("-I", "-L") and option[2:]:
                options[place] = option[:2] + os.path.abspath(option[2:])
            elif place and options[place - 1] in ("-I", "-L", "-isystem", "--include-path"):
                options[place] = os.path.abspath(option)
        if self.calls_cuda:
            nvcc = self.compiler_variables()["LODE_CXX"]
            options = [with_known_architectures(option, nvcc) for option in options]
            options += ["-x", "cu", "--forward-unknown-to-host-compiler"]
        if self.is_host_code and "CL/cl.h" in self.text:
            options.append("-l:libOpenCL.so.1")
        return options

    def declared_types(self) -> list[str | None]:
        """For each parameter in the source, NumPy's name of its type if that is a plain one."""
        name = re.escape(self.name.partition("<")[0])
        found = re.findall(rf"\b(?:void|float)\s+{name}\s*\(([^()#/]*)\)", self.text)
        if len(found) != 1:
            return []
        parameters = [
            " ".join(word for word in WORD.findall(each)[:-1] if not QUALIFIER.fullmatch(word))
            for each in found[0].split(",")
        ]
        return [*map(PLAIN_TYPES.get, parameters)]

    def block_of(self, config: Config) -> list[int]:
        pairs = zip(self.block_names, (256, 1, 1), strict=True)
        return [int(config.get(name, default)) for name, default in pairs]

    def grid_of(self, config: Config) -> list[int]:
        size = self.problem_size(config) if callable(self.problem_size) else self.problem_size
        extents = [size] if isinstance(size, str) or not hasattr(size, "__len__") else list(size)
        grid = []
        for axis, extent in enumerate([*extents, 1, 1][:3]):
            given = self.divisors[axis]
            divisor = (
                config.get(self.block_names[axis], 1)
                if given is None
                else divisor_of(given, config)
            )
            grid.append(math.ceil(int(resolve(extent, config)) / float(divisor)))
        return grid

    def with_macros(self, text: str, config: Config, launch: Mapping[str, Any]) -> str:
        """A macro that nothing uses is left out, so that its values share one binary."""
        macros = self.defines
        if macros is None:
            macros = {
                **dict(zip(("grid_size_" + axis for axis in "xyz"), launch["grid"], strict=True)),
                **dict(zip(self.block_names, launch["block"], strict=True)),
                **config,
                "kernel_tuner": 1,
            }
        values = {
            name: str(value(config)) if callable(value) else substitute(str(value), config)
            for name, value in macros.items()
        }
        used = words_in(text) | set(WORD.findall(" ".join([*values.values(), *self.options])))
        is_open = re.search(r"##|#\s*include\s*[^<\s]", text) or "-I" in " ".join(self.options)
        lines = []
        for name, value in values.items():
            if not name.isidentifier():
                raise InputError(f"'{name}' cannot be a macro's name")
            if name not in used and not is_open:
                continue
            is_unrolling = "loop_unroll_factor" in name
            if is_unrolling and value == "0":
                text = re.sub(rf"#\s*pragma\s+unroll\s+{name}\b", "", text)
            if is_unrolling and self.language in ("cuda", "hip"):
                lines.append(f"constexpr int {name} = {value};")
            else:
                lines.append(f"#define {name} " + value.replace("\n", "\\\n"))
        return "\n".join([*lines, "#line 1", text])

    def describe(self, config: Config, arguments: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Gives the answer to the program's `describe`."""
        text = self.source(dict(config)) if callable(self.source) else self.text
        name = substitute(self.name, config)
        launch = {
            "block": self.block_of(config),
            "grid": self.grid_of(config),
            "shared_bytes": int(resolve((self.shared or {}).get("size", 0), config)),
        }
        source = self.with_macros(text, config, launch)
        if not self.is_host_code:
            return {"source": source, "entry": name, **launch}
        if self.language == "cpp":
            cuda = CudaUse(self.device, self.pinned) if self.calls_cuda else None
            source += cpp_caller(name, arguments, cuda)
        else:
            compiler = os.path.basename(self.compiler or "gfortran")
            source += fortran_caller(text, name, arguments, compiler)
        return {"source": source, "entry": "lode_entry"}
