"""Runs `lode serve --describe` for one set of arguments, and answers its questions."""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy

from lode import program, serve
from lode.errors import InputError, LodeWarning, NoConfigurationError, UnsupportedError
from lode.kernel_tuner.arguments import Buffer, describe_scalar, is_buffer, is_pinned
from lode.kernel_tuner.kernel import ENDINGS, Kernel
from lode.kernel_tuner.space import Config, Space
from lode.serve import Message
from lode.values import SPARE_OUTPUT

RELATIVE_TOLERANCE = 1e-5  # that of numpy.allclose


class Judge(Protocol):
    def use_device(self, device: Message) -> None: ...

    def recall(self, config: Config) -> Message | None:
        """Returns an answer to `describe`, if this configuration needs no trial."""

    def judge(self, config: Config, trial: Message, outputs: list[Any]) -> float | None:
        """Returns the trial's cost, or None for a failure."""


@dataclass
class Job:
    kernel: Kernel
    space: Space
    arguments: Sequence[Any]
    constants: Mapping[str, Any]
    options: Callable[[], dict[str, Any]]  # of `lode serve`, as they stand when it starts
    answer: Sequence[Any] = ()  # what the program compares the outputs with
    atol: float = 0
    shown: Sequence[int] = ()  # the arguments whose content the judge sees
    written: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.buffers = {
            place: Buffer(f"argument_{place}", each)
            for place, each in enumerate(self.arguments)
            if is_buffer(each)
        }
        self.symbols = {
            name: Buffer(
                f"constant_{place}", numpy.atleast_1d(each) if numpy.isscalar(each) else each
            )
            for place, (name, each) in enumerate(self.constants.items())
        }
        if self.kernel.calls_cuda:
            if any(hasattr(each, "__cuda_array_interface__") for each in self.arguments):
                raise UnsupportedError("lode gives host code no arrays in a GPU's memory")
            self.kernel.pinned = {
                place: each.bytes.size
                for place, each in self.buffers.items()
                if is_pinned(each.host)
            }
        self.warn_of_types()
        self.kernel.warn_of_files()
        # An array that is passed twice is one buffer, which has the first of its places.
        self.firsts = {
            place: next(
                first
                for first, other in self.buffers.items()
                if first == place or each.is_same_memory(other, self.kernel.is_host_code)
            )
            for place, each in self.buffers.items()
        }
        self.shown = [i for i in self.shown if i in self.buffers and self.buffers[i].bytes.size]
        self.sent = sorted({self.firsts[place] for place in self.shown})
        self.answers = {
            self.firsts[place]: each
            for place, each in enumerate(self.answer)
            if each is not None and place in self.buffers and self.buffers[place].bytes.size
        }
        # Inputs need not be restored between launches. So an array that is not all zeros counts as
        # one until a kernel writes to it.
        self.written |= {*self.sent, *(i for i, each in self.buffers.items() if each.is_zero)}

    def warn_of_types(self) -> None:
        """NumPy's default is float64, and nothing else tells that a kernel reads it as float."""
        declared = self.kernel.declared_types()
        for place, given in enumerate(self.arguments[: len(declared)]):
            kind = (
                self.buffers[place].type if place in self.buffers else getattr(given, "dtype", "")
            )
            if declared[place] and kind and declared[place] != str(kind).removeprefix("u"):
                text = f"argument {place} is {kind}, but {self.kernel.name} takes {declared[place]}"
                warnings.warn(text, LodeWarning, stacklevel=5)

    def describe_argument(self, place: int) -> Message:
        if place not in self.buffers:
            value = self.arguments[place]
            return describe_scalar(f"argument_{place}", value, not self.kernel.is_host_code)
        if self.kernel.is_host_code and (place in self.written or place in self.answers):
            for other, each in self.buffers.items():
                if self.firsts[other] != self.firsts[place] and each.overlaps(self.buffers[place]):
                    raise UnsupportedError(
                        f"arguments {place} and {other} overlap in part, and lode would pass copies"
                    )
        if place not in self.answers:
            return self.buffers[place].describe("scratch" if place in self.written else "in")
        return self.buffers[place].describe("inout") | {
            "expected": {"file": f"answer_{place}.bin"},
            "tolerance": {"absolute": float(self.atol), "relative": RELATIVE_TOLERANCE},
        }

    def write_problem(self, folder: Path, passed: list[Message], is_adaptive: bool) -> Path:
        kernel = self.kernel
        variant = self.space.describe(is_adaptive) | {
            "language": kernel.language,
            "source": "kernel." + ENDINGS[kernel.language],
            "entry": "lode_entry",
            "arguments": [passed[self.firsts.get(i, i)]["name"] for i in range(len(passed))],
            "options": kernel.absolute_options(),
            "include": kernel.folders,
            "compile_commands": False,
        }
        if not kernel.is_host_code:
            variant |= {"block": 1, "grid": 1}
        if kernel.language in ("cuda", "hip"):
            variant["symbols"] = {name: each.name for name, each in self.symbols.items()}
        constants = [each.describe("in") for each in self.symbols.values()]
        problem = {
            "lode": 1,
            "cache_policy": "warm",
            "arguments": [*passed, *constants, SPARE_OUTPUT],
            "variants": [variant],
        }
        (folder / "problem.json").write_text(json.dumps(problem))
        return folder / "problem.json"

    def write_data(self, folder: Path, passed: list[Message]) -> None:
        for buffer in *self.buffers.values(), *self.symbols.values():
            buffer.write(folder)
        for place, answer in self.answers.items():
            self.buffers[place].write_answer(answer, folder / f"answer_{place}.bin")
        # The program finds headers in this text. Each configuration then brings its own.
        first = next(self.space.points(), None) if callable(self.kernel.source) else ()
        if first is None:
            raise NoConfigurationError("no configuration satisfies the restrictions")
        text = (
            self.kernel.text or self.kernel.describe(self.space.config_at(first), passed)["source"]
        )
        (folder / f"kernel.{ENDINGS[self.kernel.language]}").write_text(text)

    def converse(self, server: serve.Server, passed: list[Message], judge: Judge) -> bool:
        """Returns false if a kernel has written to what was taken for an input."""
        contents: dict[int, Any] = {}
        for event in server:
            if event["event"] == "output":
                buffer = self.buffers[event["argument"]]
                if event["first"] == 0:
                    contents[event["argument"]] = numpy.empty_like(buffer.bytes)
                start = event["first"] * buffer.width
                piece = numpy.frombuffer(event["data"], numpy.uint8)
                contents[event["argument"]][start : start + piece.size] = piece
                continue
            config = self.space.config_at(event["point"])
            if event["event"] == "describe":
                known = judge.recall(config) if self.space.admits(config) else {}
                server.answer(self.kernel.describe(config, passed) if known is None else known)
            elif changed := re.match(r"changed its input, at argument_(\d+)", event["message"]):
                self.written.add(int(changed[1]))
                return False
            else:
                outputs = [None] * len(self.arguments)
                for place in self.shown if event["status"] == "ok" else ():
                    outputs[place] = self.buffers[place].array_of(contents[self.firsts[place]])
                contents.clear()
                server.answer({"cost": judge.judge(config, event, outputs)})
        return True

    def run(self, judge: Judge) -> None:
        if len(self.answer) not in (0, len(self.arguments)):
            raise InputError(
                f"answer must have an item for each of the {len(self.arguments)} arguments"
            )
        size = 2 * sum(each.bytes.size for each in self.buffers.values())
        with serve.scratch_folder(size) as folder:
            is_done = False
            while not is_done:
                passed = [self.describe_argument(i) for i in range(len(self.arguments))]
                options = self.options()
                is_adaptive = options.get("strategy", "random") not in ("exhaustive", "random")
                problem = self.write_problem(folder, passed, is_adaptive)
                counters = ",".join(options.pop("counters", ()))
                variables = self.kernel.variables() | {"LODE_COUNTERS": counters}
                words = program.options(
                    describe=True,
                    counters=bool(counters),
                    show=[self.buffers[place].name for place in self.sent],
                    reported_time=self.kernel.is_host_code,
                    timeout="10m",
                    compile_timeout="10m",
                    **options,
                )
                with serve.serving(problem, words, variables) as server:
                    self.write_data(folder, passed)
                    judge.use_device(next(server))
                    server.answer({})
                    try:
                        is_done = self.converse(server, passed, judge)
                    except NoConfigurationError:
                        cause = "no configuration satisfies the restrictions and fits the device"
                        raise NoConfigurationError(cause) from None
