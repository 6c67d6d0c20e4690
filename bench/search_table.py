"""Scores lode's and Kernel Tuner's strategies on a folder of Kernel Tuner caches.

A score is the table's best time over the best found after N distinct trials, failures counted,
averaged over tables and seeds. Needs kernel_tuner from PyPI, unless --no-peer is given.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from statistics import fmean

from search_data import Table, Times, find_tables

CHECKPOINTS = (25, 50, 100, 200)
WARM_CHECKPOINTS = (10, 25, 50)
LEAST_WARM_GROUP = 3  # tables of one kernel
PEER_STRATEGIES = ("random", "genetic_algorithm", "adaptive_tabu_greywolf")
BAYES_OPT_SEEDS = 5  # it takes seconds a run

Search = Callable[[Table, int], Times]  # given a seed
Results = dict[Table, list[Times]]


def relatives(table: Table, tables: Iterable[Table]) -> list[Table]:
    kind = (table.kernel, table.parameters)
    return [
        other for other in tables if other != table and (other.kernel, other.parameters) == kind
    ]


@dataclass(frozen=True)
class Replay:
    program: Path
    strategy: str
    in_flight: int
    budget: int | None
    history: tuple[Table, ...] = ()  # a table is warm-started from its relatives among these

    def __call__(self, table: Table, seed: int) -> Times:
        options = ["--strategy", self.strategy, "--in-flight", str(self.in_flight)]
        options += ["--seed", str(seed), *(["--budget", str(self.budget)] if self.budget else [])]
        for source in relatives(table, self.history):
            options += ["--warm-start", str(source.path)]
        with tempfile.TemporaryDirectory(dir=table.path.parent) as folder:
            run = f"{folder}/run.h5"
            self.output("tune", "--replay", str(table.path), "-o", run, "--quiet", *options)
            lines = self.output("export", run, "--format", "jsonl").splitlines()
        trials = [trial for trial in map(json.loads, lines) if trial["phase"] == "search"]
        return [trial["time_ms"] if trial["status"] == "ok" else math.inf for trial in trials]

    def output(self, *arguments: str) -> str:
        done = subprocess.run([self.program, *arguments], capture_output=True, text=True)
        if done.returncode not in (0, 3):  # 3: every trial failed, which scores 0
            raise RuntimeError(f"lode {' '.join(arguments)} failed:\n{done.stderr}")
        return done.stdout


def peer_search(strategy: str, table: Table, seed: int) -> Times:
    from search_peer import search  # only if wanted: it needs Kernel Tuner

    return search(table, strategy, seed, CHECKPOINTS[-1])


def print_row(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_heading(title: str, columns: Iterable[object]) -> None:
    cells = ["Method", *map(str, columns)]
    print(f"\n{title}\n")
    print_row(cells)
    print("|" + "---|" * len(cells), flush=True)


def scores_at(checkpoints: Iterable[int | None], results: Results) -> list[str]:
    runs = [(table, times) for table, searches in results.items() for times in searches]
    return [f"{fmean(table.score(times, n) for table, times in runs):.3f}" for n in checkpoints]


def score_and_length(results: Results) -> list[str]:
    lengths = [len(times) for searches in results.values() for times in searches]
    return [*scores_at([None], results), f"{fmean(lengths):.0f}", str(max(lengths))]


@dataclass(frozen=True)
class Bench:
    pool: Executor
    tables: list[Table]
    seeds: int
    by_table: bool

    def row(
        self,
        label: str,
        search: Search,
        cells: Callable[[Results], list[str]],
        tables: list[Table] | None = None,
        most_seeds: int = sys.maxsize,
    ) -> None:
        seeds = range(1, min(self.seeds, most_seeds) + 1)
        pending = {
            table: [self.pool.submit(search, table, seed) for seed in seeds]
            for table in tables or self.tables
        }
        results = {table: [run.result() for run in runs] for table, runs in pending.items()}
        print_row([label, *cells(results)])
        for table in results if self.by_table else ():
            print_row([f"... on {table.name}", *cells({table: results[table]})])


def print_tables(bench: Bench, arguments: argparse.Namespace, peer: str | None) -> None:
    replays = {name: partial(Replay, arguments.lode, name) for name in arguments.strategies}
    scores = partial(scores_at, CHECKPOINTS)
    print_heading("Fraction of the optimum after N trials", CHECKPOINTS)
    for name, replay in replays.items():
        bench.row(f"lode, `{name}`", replay(1, CHECKPOINTS[-1]), scores)
        bench.row(f"lode, `{name}`, 16 in flight", replay(16, CHECKPOINTS[-1]), scores)
    for name in PEER_STRATEGIES if peer else ():
        bench.row(f"{peer}, `{name}`", partial(peer_search, name), scores)
    if peer and arguments.bayes_opt:
        search = partial(peer_search, "bayes_opt")
        bench.row(f"{peer}, `bayes_opt`", search, scores, most_seeds=BAYES_OPT_SEEDS)
    if not replays:
        return

    warm = [t for t in bench.tables if len(relatives(t, bench.tables)) + 1 >= LEAST_WARM_GROUP]
    if warm:
        title = f"Warm-started from the kernel's other tables ({len(warm)} tables)"
        print_heading(title, WARM_CHECKPOINTS)
        for name, replay in replays.items():
            search_warm = replay(1, WARM_CHECKPOINTS[-1], tuple(warm))
            bench.row(f"lode, `{name}`", search_warm, partial(scores_at, WARM_CHECKPOINTS), warm)
    if "auto" in replays:
        print_heading("With no budget", ["Score", "Mean trials", "Most trials"])
        bench.row("lode, `auto`", replays["auto"](1, None), score_and_length)


def words(text: str) -> list[str]:
    return [word for word in text.split(",") if word]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="searched recursively for .json and .json.gz files")
    add("--seeds", type=positive, default=20, help="searches of each table (20)")
    add("--jobs", type=positive, default=len(os.sched_getaffinity(0)), help="searches at a time")
    add(
        "--only", type=words, default=[], metavar="A,B", help="tables with one of these in the path"
    )
    add(
        "--strategies",
        type=words,
        default=["auto"],
        metavar="A,B",
        help="lode's (auto); '' is none",
    )
    add("--lode", type=Path, default=Path(__file__).resolve().parents[1] / "build" / "lode")
    add("--no-peer", action="store_true", help="leave Kernel Tuner out")
    add("--bayes-opt", action="store_true", help="add its slow bayes_opt; needs scikit-learn")
    add("--by-table", action="store_true", help="add a row for each table")
    return parser


def main() -> None:
    parser = argument_parser()
    arguments = parser.parse_args()
    arguments.lode = arguments.lode.resolve()
    if arguments.strategies and not arguments.lode.is_file():
        parser.error(f"{arguments.lode} does not exist; build it, or give --lode")
    try:
        peer = None if arguments.no_peer else f"Kernel Tuner {version('kernel_tuner')}"
    except PackageNotFoundError:
        parser.error("run `pip install kernel_tuner==1.4.0`, or give --no-peer")
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the searches already fill the cores

    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(arguments.jobs) as pool:
        tables = find_tables(arguments.folder, arguments.only, Path(scratch))
        if not tables:
            parser.error(f"found no Kernel Tuner cache in {arguments.folder}")
        print(f"{arguments.seeds} seeds on each of: {', '.join(table.name for table in tables)}")
        try:
            print_tables(Bench(pool, tables, arguments.seeds, arguments.by_table), arguments, peer)
        except RuntimeError as error:
            sys.exit(str(error))
        finally:
            pool.shutdown(cancel_futures=True)
    print(f"\ntook {time.monotonic() - start:.0f} s with {arguments.jobs} jobs", file=sys.stderr)
