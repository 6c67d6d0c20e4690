"""The bundled CUDA convolution without lode: under Kernel Tuner, and under a neutral timer."""

import math
import random
import statistics
import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import cupy
import kernel_tuner
import numpy as np
from cuda.bindings import driver
from harness import KERNELS, Config, Json, say

SOURCE = (KERNELS / "convolution" / "kernel.cu").read_text()
FILTER = 15


@dataclass(frozen=True)
class PeerTrial:
    config: Config
    wall_s: float
    time_ms: float | None  # None if it failed
    ignored_failure: bool  # it cannot launch, yet Kernel Tuner reported a time


@dataclass(eq=False)  # Kernel Tuner hashes it
class ListedStrategy:
    """A Kernel Tuner strategy that measures the given configurations, in order."""

    configs: list[Config]
    trials: list[PeerTrial] = field(default_factory=list)

    def tune(self, _space: Any, runner: Any, options: Any) -> list[Json]:
        results = []
        for config in self.configs:
            start = time.perf_counter()
            (result,) = runner.run([tuple(config[name] for name in options.tune_params)], options)
            wall_s = time.perf_counter() - start
            timed = "__error__" not in result
            # Its nvcuda back end drops the status of a launch, and then times an empty stream.
            ignored = timed and not can_launch(runner.dev.dev.func, config)
            time_ms = float(result["time"]) if timed and not ignored else None
            self.trials.append(PeerTrial(config, wall_s, time_ms, ignored))
            results.append(result)
            say(f"  {len(results):3}/{len(self.configs)} {wall_s:5.2f} s, {time_ms or 0:.4f} ms")
        return results


def can_launch(function: Any, config: Config) -> bool:
    attribute = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
    status, threads = driver.cuFuncGetAttribute(attribute, function)
    return bool(status == 0 and config["BLOCK_X"] * config["BLOCK_Y"] <= threads)


class Convolution:
    def __init__(self, width: int, height: int) -> None:
        generator = np.random.default_rng(0)
        self.width, self.height = width, height
        shape = (height + FILTER - 1, width + FILTER - 1)
        self.image = generator.uniform(-1, 1, shape).astype(np.float32)
        self.weights = generator.uniform(-1, 1, FILTER * FILTER).astype(np.float32)

    def run_peer(self, parameters: dict[str, list[int]], **options: Any) -> list[Json]:
        """Kernel Tuner's defaults: its own choice of back end, 7 launches, no verification."""
        output = np.zeros((self.height, self.width), np.float32)
        results: list[Json] = kernel_tuner.tune_kernel(
            "convolution",
            SOURCE,
            (self.width, self.height),
            [np.int32(self.width), np.int32(self.height), self.image, output],
            parameters,
            block_size_names=["BLOCK_X", "BLOCK_Y"],
            grid_div_x=["BLOCK_X", "TILE_X"],
            grid_div_y=["BLOCK_Y", "TILE_Y"],
            cmem_args={"weights": self.weights},
            lang="CUDA",
            quiet=True,
            **options,
        )[0]
        return results

    def tune_with_peer(self, configs: list[Config]) -> list[PeerTrial]:
        strategy = ListedStrategy(configs)
        parameters = {name: sorted({config[name] for config in configs}) for name in configs[0]}
        self.run_peer(parameters, strategy=strategy)
        return strategy.trials

    def search_with_peer(
        self, variant: Json, strategy: str, seed: int, seconds: float
    ) -> list[tuple[float, Config, float]]:
        """The Unix time, configuration and milliseconds of each success."""
        random.seed(seed)
        np.random.seed(seed)
        parameters = {
            name: list(eval(values) if isinstance(values, str) else values)  # our own file
            for name, values in variant["parameters"].items()
        }
        results = self.run_peer(
            parameters,
            restrictions=variant["constraints"],
            strategy=strategy,
            strategy_options={"time_limit": seconds, "max_fevals": 1000},
        )
        return [
            (
                datetime.fromisoformat(result["timestamp"]).timestamp(),
                {name: int(result[name]) for name in parameters},
                float(result["time"]),
            )
            for result in results
            if "__error__" not in result
        ]

    def time_interleaved(self, configs: list[Config], rounds: int = 200) -> list[list[float]]:
        """Milliseconds for each configuration in each round. Raises if their outputs differ."""
        image = cupy.asarray(self.image)
        output = cupy.empty((self.height, self.width), cupy.float32)
        arguments = (np.int32(self.width), np.int32(self.height), image, output)
        launches = [self.build(config) for config in configs]

        outputs = []
        for kernel, grid, block in launches:
            output.fill(math.nan)
            kernel(grid, block, arguments)
            outputs.append(output.get())
        for other in outputs:
            np.testing.assert_allclose(other, outputs[0], atol=1e-3, equal_nan=False)

        samples: list[list[float]] = [[] for _ in configs]
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        for turn in range(rounds * len(configs)):
            index = turn % len(configs)
            kernel, grid, block = launches[index]
            # The first launch keeps the GPU busy while the timed one is queued.
            kernel(grid, block, arguments)
            start.record()
            kernel(grid, block, arguments)
            end.record()
            end.synchronize()
            samples[index].append(cupy.cuda.get_elapsed_time(start, end))
        return samples

    def build(self, config: Config) -> tuple[Any, tuple[int, int], tuple[int, int]]:
        macros = "".join(f"#define {name} {value}\n" for name, value in config.items())
        module = cupy.RawModule(code=macros + SOURCE, name_expressions=["convolution"])
        kernel = module.get_function("convolution")
        weights = cupy.ndarray(self.weights.shape, cupy.float32, module.get_global("weights"))
        weights.set(self.weights)
        grid = (
            math.ceil(self.width / (config["BLOCK_X"] * config["TILE_X"])),
            math.ceil(self.height / (config["BLOCK_Y"] * config["TILE_Y"])),
        )
        return kernel, grid, (config["BLOCK_X"], config["BLOCK_Y"])


def describe_samples(samples: list[float]) -> str:
    low, median, high = statistics.quantiles(samples, n=4)
    return f"{median:.4f} ms (quartiles {low:.4f} to {high:.4f})"
