#!/usr/bin/env python3
"""Times lode and Kernel Tuner on the same convolution configurations, with cold caches.

Needs an NVIDIA GPU, and kernel_tuner, cuda-bindings and CuPy from PyPI. lode is charged for
its whole process. Kernel Tuner is timed on a random sample and scaled, without its start-up.
"""

import os
import random
import statistics
import tempfile
import time
from importlib.metadata import version

from harness import KERNELS, Config, Run, argument_parser, bundled_problem, open_lode, say

# Turns off the caches of the driver, NVRTC and CuPy. They read these when they are loaded.
os.environ.update(CUDA_CACHE_DISABLE="1", CUPY_CACHE_IN_MEMORY="1")

from convolution import Convolution, PeerTrial, describe_samples

RUNNERS_UP = 3


def finalists(run: Run) -> list[Config]:
    measured = [trial for trial in run.search if trial["status"] == "ok"]
    ranked = [trial["config"] for trial in sorted(measured, key=lambda trial: trial["time_ms"])]
    winner = run.best["config"]
    return [winner, *[config for config in ranked if config != winner][:RUNNERS_UP]]


def compare_times(run: Run, sample: list[PeerTrial]) -> None:
    count = len(run.search)
    sample_s = sum(trial.wall_s for trial in sample)
    scaled_s = sample_s * count / len(sample)
    say(f"Kernel Tuner: {sample_s:.1f} s for {len(sample)}; scaled to {count}: {scaled_s:.1f} s")
    say(f"lode: {run.wall_s:.1f} s for {count}, each verified")
    say(f"ratio, scaled by count: {scaled_s / run.wall_s:.1f}")

    # Compile times vary tenfold, so a sample can be unusually cheap or dear.
    sampled = [trial.config for trial in sample]
    compile_s = sum(trial["compile_s"] or 0 for trial in run.search if trial["config"] in sampled)
    weighted_s = sample_s * run.total("compile_s") / compile_s
    say(f"ratio, scaled by lode's compile times: {weighted_s / run.wall_s:.1f}")
    say(f"the sample took {compile_s:.1f} s in lode's compilers, which ran side by side")
    # Hardware threads that share a core, and lower clocks, slow each compiler down.
    cores = len(os.sched_getaffinity(0))
    say(f"so {cores} compilers here do the work of {cores * sample_s / compile_s:.1f} lone ones")


def compare_winners(convolution: Convolution, run: Run, trials: list[PeerTrial]) -> None:
    ignored = sum(trial.ignored_failure for trial in trials)
    say(f"Kernel Tuner reported times for {ignored} configurations that cannot launch")
    peer = min(trials, key=lambda trial: trial.time_ms or float("inf"))
    say(f"lode's winner: {run.best['config']}, {run.best['time_ms']:.4f} ms by its own timer")
    say(f"Kernel Tuner's winner: {peer.config}, {peer.time_ms:.4f} ms by its own timer")

    ours, theirs = convolution.time_interleaved([run.best["config"], peer.config])
    say(f"interleaved, lode's winner: {describe_samples(ours)}")
    say(f"interleaved, Kernel Tuner's winner: {describe_samples(theirs)}")
    say(f"lode's over Kernel Tuner's: {statistics.median(ours) / statistics.median(theirs):.3f}")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--budget", type=int, default=300, help="configurations")
    parser.add_argument("--peer-sample", type=int, default=60, help="of them, for Kernel Tuner")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        run = open_lode(arguments, scratch).tune(
            "peer",
            KERNELS / "convolution" / "cuda.json",
            *("--strategy", "random", "--budget", str(arguments.budget)),
            *("--seed", str(arguments.seed)),
        )
    say(f"{run.best['device']}, {len(os.sched_getaffinity(0))} cores")
    say(f"lode: {run.summary()}")

    # Sorted, because the order of completion differs from run to run.
    configs = sorted((trial["config"] for trial in run.search), key=lambda c: sorted(c.items()))
    sample = random.Random(arguments.seed).sample(configs, min(arguments.peer_sample, len(configs)))
    # Untimed: the baseline, which absorbs Kernel Tuner's warm-up, and lode's finalists, so that
    # it does not lose for having seen only a sample.
    problem = bundled_problem("convolution")
    baseline = problem["variants"][0]["defaults"]
    extra = [config for config in finalists(run) if config not in sample]

    say(f"Kernel Tuner {version('kernel_tuner')}: 1 to warm up, {len(sample)} timed, then the rest")
    convolution = Convolution(**problem["sizes"][0])
    start = time.perf_counter()
    trials = convolution.tune_with_peer([baseline, *sample, *extra])
    start_up_s = time.perf_counter() - start - sum(trial.wall_s for trial in trials[1:])
    say(f"Kernel Tuner's start-up, not counted: {start_up_s:.1f} s")

    compare_times(run, trials[1 : 1 + len(sample)])
    compare_winners(convolution, run, trials)


if __name__ == "__main__":
    main()
