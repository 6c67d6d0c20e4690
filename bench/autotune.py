#!/usr/bin/env python3
"""Times the first call of a kernel under `@lode.autotune`, `triton.autotune` and Helion.

Each tuning has a process of its own with empty caches, which has imported PyTorch and made its
tensors before the clock starts. lode's and Helion's tunings have the machine to themselves.

`triton.autotune` works through its list on one core, so its time for a list is the time at which it
finished that list's last configuration. To save GPU hours, the longest list is cut into --shards,
and the shards of all kernels run side by side. They take turns on the GPU, and waiting is not
counted. A later shard first tunes one configuration off the clock, so fixed costs count once.
"""

import argparse
import contextlib
import fcntl
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def seconds_of(work: Callable[[], object]) -> float:
    import torch

    began = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - began


def say(**facts: Any) -> None:
    print("BENCH", json.dumps(facts), flush=True)


def await_turn() -> Any:
    say()
    return json.loads(input())


def tune_with_lode(name: str, count: int) -> None:
    import autotune_kernels
    import torch

    import lode

    case = autotune_kernels.make_case(name)
    kernel = lode.autotune(case.configs[:count], case.key)(case.kernel)
    await_turn()
    seconds = seconds_of(lambda: kernel[case.grid](*case.arguments))
    timings = getattr(kernel, "configs_timings", {}).values()
    passed = sum(times[0] < float("inf") for times in timings)
    is_right = torch.allclose(case.out, case.expected(), rtol=0.02, atol=0.02)
    winner = case.configs.index(kernel.best_config)
    say(seconds=seconds, passed=passed, right=is_right, winner=winner)


def tune_with_triton(name: str, first: int, end: int, lock: str) -> None:
    import autotune_kernels
    import triton

    case = autotune_kernels.make_case(name)
    waited, ends = [0.0], []

    class Observed(triton.runtime.Autotuner):  # type: ignore[misc]
        def _bench(self, *args: Any, config: Any, **kwargs: Any) -> Any:
            with contextlib.suppress(triton.errors.TritonError):
                self.fn.run(
                    *args, **kwargs | {"warmup": True}, **config.all_kwargs()
                )._init_handles()
            with open(lock, "w") as turn:
                waited[0] += seconds_of(lambda: fcntl.flock(turn, fcntl.LOCK_EX))
                times = super()._bench(*args, config=config, **kwargs)
            ends.append(time.perf_counter() - waited[0])
            print(name, first, ends[-1] - starts[0], times[0], file=sys.stderr, flush=True)
            return times

    configs = case.configs[:1] * (first > 0) + case.configs[first:end]
    kernel = Observed(case.kernel, case.kernel.arg_names, configs, case.key, None, None)
    await_turn()
    starts = [time.perf_counter()]
    kernel[case.grid](*case.arguments)
    spent = [end - start for start, end in zip(starts + ends, ends, strict=False)]
    times = [kernel.configs_timings[config][0] for config in configs]
    say(seconds=spent[first > 0 :], times_ms=times[first > 0 :])


def tune_with_helion(limit: float) -> None:
    """Gives the highest rate that Helion had reached after any of its configurations."""
    import autotune_helion
    import autotune_kernels
    import helion
    from helion.autotuner.base_search import BaseSearch

    case = autotune_kernels.make_case("matmul")
    original, ends = BaseSearch.benchmark_function, []

    def counted(*args: Any) -> Any:
        result = original(*args)
        ends.append(time.perf_counter() - began)
        return result

    def report(*_: object) -> None:
        rates = [(count / end, count, end) for count, end in enumerate(ends, 1)]
        say(rate_count_seconds=max(rates, default=None), ends=[round(end, 1) for end in ends])
        os.killpg(0, signal.SIGKILL)  # The group has only this process and its compilers.

    BaseSearch.benchmark_function = counted
    kernel = helion.kernel(autotune_helion.matmul, autotune_effort="quick", static_shapes=True)
    os.setpgid(0, 0)
    await_turn()
    threading.Timer(limit, report).start()
    began = time.perf_counter()
    kernel(*case.arguments[:2])
    report()


def time_calls() -> None:
    """Times tuned calls of a kernel so small that the host is the limit."""
    import autotune_kernels
    import torch
    import triton

    import lode

    x = torch.ones(1024, device="cuda")
    arguments = x, x.clone(), x.clone(), 1024
    configs = [triton.Config({"BLOCK": block}) for block in (1024, 2048)]
    kernels = [tuner.autotune(configs, ["n"])(autotune_kernels.tiny) for tuner in (lode, triton)]
    await_turn()
    times: tuple[list[float], ...] = [], []
    for _ in range(21):
        for kernel, own in zip(kernels, times, strict=True):
            calls = lambda k=kernel: [k[(1,)](*arguments) for _ in range(1000)]  # noqa: E731
            own.append(1e3 * seconds_of(calls))
    device = torch.cuda.get_device_name()
    say(lode_us=statistics.median(times[0]), triton_us=statistics.median(times[1]), device=device)


def time_winners(name: str) -> None:
    """Times pairs of configurations in turns, and gives the first's time over the second's."""
    import autotune_kernels
    from triton.testing import do_bench

    case = autotune_kernels.make_case(name)

    def time_of(place: int) -> float:
        options = case.configs[place].all_kwargs()
        launch = lambda: case.kernel[case.grid](*case.arguments, **options)  # noqa: E731
        return float(do_bench(launch, warmup=5, rep=25, return_mode="median"))

    say()
    for line in sys.stdin:
        ours, theirs = json.loads(line)
        say(ratio=statistics.median(time_of(ours) / time_of(theirs) for _ in range(7)))


ROLES: dict[str, Callable[..., None]] = {
    "lode": tune_with_lode,
    "triton": tune_with_triton,
    "helion": tune_with_helion,
    "calls": time_calls,
    "winners": time_winners,
}


class Worker:
    def __init__(self, folder: str, *role: Any) -> None:
        own = tempfile.mkdtemp(dir=folder)
        caches = "LODE_CACHE TRITON_CACHE_DIR HELION_CACHE_DIR TORCHINDUCTOR_CACHE_DIR".split()
        self.process = subprocess.Popen(
            [sys.executable, __file__, "--role", json.dumps(role)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ
            | {name: f"{own}/{name}" for name in caches}
            | {"CUDA_CACHE_DISABLE": "1"},
        )

    def tell(self, message: Any = None) -> "Worker":
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(message), file=self.process.stdin, flush=True)
        return self

    def hear(self) -> Json:
        for line in self.process.stdout or ():
            if line.startswith("BENCH "):
                return dict(json.loads(line.removeprefix("BENCH ")))
        return {"failed": self.process.wait()}


def compare(options: argparse.Namespace, folder: str) -> None:
    longest, shards = max(options.counts), options.shards
    cuts = [longest * shard // shards for shard in range(shards + 1)] if shards else []
    ours = {(k, n): Worker(folder, "lode", k, n) for k in options.kernels for n in options.counts}
    lock = str(Path(folder, "lock"))
    theirs = [
        (name, Worker(folder, "triton", name, *cuts[shard : shard + 2], lock))
        for name in options.kernels
        for shard in range(shards)
    ]
    roles = {"calls": [], "helion": [options.helion_seconds]}
    others = {role: Worker(folder, role, *roles[role]) for role in options.also}
    judges = {name: Worker(folder, "winners", name) for name in options.kernels if shards}
    for worker in *ours.values(), *(w for _, w in theirs), *others.values(), *judges.values():
        worker.hear()
    results = {}
    for case, worker in ours.items():
        results[case] = worker.tell().hear()
        worker.process.wait()
        print("lode", *case, results[case], flush=True)
    for role, worker in others.items():
        print(role, worker.tell().hear(), flush=True)
    for _, worker in theirs:
        worker.tell()
    heard = [(name, worker.hear()) for name, worker in theirs]
    for (name, count), result in results.items():
        parts = [part for kernel, part in heard if kernel == name]
        if not parts or any("failed" in part for part in [result, *parts]):
            continue
        seconds, times = ([x for part in parts for x in part[key]][:count] for key in parts[0])
        facts = {
            "seconds": sum(seconds),
            "passed": sum(each < float("inf") for each in times),
            "winner_ms": min(times),
            "its_time_for_lodes_winner_ms": times[result["winner"]],
        }
        pair = result["winner"], times.index(min(times))
        again = judges[name].tell(pair).hear() if pair[0] != pair[1] else "the same"
        print("triton", name, count, facts, "lode's winner over Triton's:", again, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", nargs="+", default=["matmul", "attention", "layer_norm"])
    parser.add_argument("--counts", nargs="+", type=int, default=[10, 48, 200])
    parser.add_argument("--shards", type=int, default=1, help="0 leaves triton.autotune out")
    parser.add_argument(
        "--also", nargs="*", choices=["calls", "helion"], default=["calls", "helion"]
    )
    parser.add_argument("--helion-seconds", type=float, default=60)
    parser.add_argument("--role", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.role:
        ROLES[options.role[0]](*options.role[1:])
        return
    with tempfile.TemporaryDirectory() as folder:
        compare(options, folder)


if __name__ == "__main__":
    main()
