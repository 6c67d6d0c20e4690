"""Decides whether a mutant really differs, by NumPy in float64 and with no help from lode."""

import functools
import itertools
import multiprocessing
import os
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

import numpy as np
from harness import Config
from mutants_launch import BUILDERS, CANARY, Arguments, CompileError, Floats, Launch, canaries
from mutants_subject import SIZES, Subject, describe
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

LONG = 40009  # more than a short can count
EXTENTS: dict[str, list[tuple[int, ...]]] = {
    "vector_add": [(n,) for n in (*range(1, 26), 511, 512, 513, 1031, 4098, LONG, 200003)],
    "convolution": [
        *itertools.product((1, 2, 7, 8, 9, 32, 33, 67), (1, 2, 3, 16, 35)),
        *[(301, 203), (LONG, 1), (1, LONG), (LONG, 3), (9, LONG)],
    ],
    "sgemm": [
        *itertools.product((1, 3, 4, 37), (1, 7, 8, 67), (1, 2, 32, 71)),
        *[(211, 263, 199), (512, 512, 256), (LONG, 2, 3), (3, LONG, 2), (2, 3, LONG)],
    ],
}
RANGES = [(-1.0, 1.0), (0.0, 100.0), (-0.01, 0.0)]

# What the oracle found, when it is not a difference.
UNBUILT, SAME = "does not compile", "no difference"


@dataclass(frozen=True)
class Case:
    size: Config
    arguments: Arguments
    output: str
    expected: Doubles
    slack: Doubles


def convolve(image: Doubles, weights: Doubles, width: int, height: int) -> Doubles:
    rows, total = image.reshape(height + 14, width + 14), np.zeros((height, width))
    for i, j in itertools.product(range(15), repeat=2):
        total += rows[i : i + height, j : j + width] * weights[15 * i + j]
    return total.ravel()


def reference(kernel: str, v: dict[str, Any]) -> Any:
    if kernel == "vector_add":
        return v["a"] + v["b"]
    if kernel == "convolution":
        return convolve(v["image"], v["filter"], v["width"], v["height"])
    product = v["a"].reshape(v["m"], v["k"]) @ v["b"].reshape(v["k"], v["n"])
    return v["alpha"] * product.ravel() + v["beta"] * v["c"]


def make_case(kernel: str, size: Config, seed: int) -> Case:
    generator = np.random.default_rng(seed)

    def draw(count: int) -> Floats:
        return generator.uniform(*RANGES[seed % len(RANGES)], count).astype(np.float32)

    arguments: Arguments = dict(size)
    if kernel == "vector_add":
        n, output, terms = size["n"], "c", 1
        arguments |= {"a": draw(n), "b": draw(n), "c": canaries(n)}
    elif kernel == "convolution":
        (width, height), output, terms = size.values(), "output", 225
        arguments |= {"image": draw((width + 14) * (height + 14)), "filter": draw(225)}
        arguments["output"] = canaries(width * height)
    else:
        (m, n, terms), output = size.values(), "c"
        alpha, beta = (float(x) for x in generator.uniform(-2, 2, 2).astype(np.float32))
        arguments |= {"alpha": alpha, "a": draw(m * terms), "b": draw(terms * n)}
        arguments |= {"beta": beta, "c": draw(m * n)}
    wide: dict[str, Any] = {
        name: value.astype(np.float64) if isinstance(value, np.ndarray) else value
        for name, value in arguments.items()
        if name != output or kernel == "sgemm"
    }
    # Rounding errors grow with the terms' magnitudes, whatever cancels in their sum.
    magnitude = reference(kernel, {name: abs(value) for name, value in wide.items()})
    slack = 2.0**-23 * (8 + 2 * terms**0.5) * magnitude
    return Case(size, arguments, output, reference(kernel, wide), slack)


@functools.cache
def cases(kernel: str) -> list[Case]:
    """Shortest first, so that the first difference tells how large a size it takes."""
    extents = sorted([*EXTENTS[kernel], tuple(SIZES[kernel].values())], key=max)
    sizes = [dict(zip(SIZES[kernel], values, strict=True)) for values in extents]
    return [make_case(kernel, size, seed) for seed, size in enumerate(sizes)]


def difference(launch: Launch, case: Case, at_end: bool) -> str | None:
    for name, (before, array, after) in launch(case.size, case.arguments, at_end).items():
        if any((margin.view(np.uint32) != CANARY).any() for margin in (before, after)):
            return f"writes outside {name}"
        if name != case.output and not np.array_equal(array, case.arguments[name]):
            return f"changes {name}"
        if name == case.output and not (np.abs(array - case.expected) <= case.slack).all():
            return "wrong output"
    return None


def examine(subject: Subject, pipe: Connection) -> None:
    """Runs in a process of its own. What it sent last stands, should it die."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    where = "while building"
    try:
        launch = BUILDERS[subject.language](subject)
        for case, at_end in itertools.product(cases(subject.kernel), (True, False)):
            where = f"at {describe(case.size)}"
            pipe.send(f"{{death}} {where}")
            signal.alarm(2 if subject.language == "c" else 30)
            if found := difference(launch, case, at_end):
                pipe.send(f"{found} {where}")
                return
        pipe.send(SAME)
    except CompileError:
        pipe.send(UNBUILT)
    except Exception as error:  # a GPU reports a fault this way; the controls expose other causes
        pipe.send(f"fails {where}: {error!r}")


def findings(subjects: list[Subject], processes: int) -> Iterator[tuple[int, str]]:
    """Each subject's index and its first difference, or UNBUILT or SAME, as they come."""
    for subject in subjects:
        cases(subject.kernel)  # once, before the forks
    context = multiprocessing.get_context("fork")
    waiting = list(enumerate(subjects))[::-1]
    running: dict[Any, tuple[int, Any]] = {}
    latest: dict[int, str] = {}
    while waiting or running:
        while waiting and len(running) < processes:
            index, subject = waiting.pop()
            ours, theirs = context.Pipe(duplex=False)
            process = context.Process(target=examine, args=(subject, theirs))
            process.start()
            theirs.close()
            running[ours] = index, process
        ready: list[Any] = wait(list(running))
        for pipe in ready:
            index, child = running[pipe]
            try:
                latest[index] = pipe.recv()
            except EOFError:
                del running[pipe]
                pipe.close()
                child.join()
                death = "hangs" if child.exitcode == -signal.SIGALRM else "crashes"
                yield index, latest.get(index, UNBUILT).replace("{death}", death)
