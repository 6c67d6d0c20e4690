"""Times `lode space`, as a whole process: counting T1 files, and sampling 10^12 configurations.

Exits with 1 if a figure misses its target.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COUNT_TARGET_S = 0.2
SAMPLE_TARGET_S = 1.0
SAMPLES = 1000

NAMES = [f"P{i}" for i in range(12)]
HUGE_SPACES = {
    "independent pairs": [f"P{i} % P{i + 1} == 0" for i in range(0, 12, 2)],
    "a chain through all": [f"P{i} * P{i + 1} <= 32" for i in range(11)],
    "a sum of all, dense": [" + ".join(NAMES) + " <= 60"],
    "a product of all, sparse": [" * ".join(NAMES) + " <= 1024"],
    "a sum of all, sparse": [" + ".join(NAMES) + " >= 112"],
    "all divide the last": [f"P11 % P{i} == 0" for i in range(11)],
}


def write_problem(path: Path, constraints: list[str]) -> None:
    variant = {
        "name": "huge",
        "language": "c",
        "source": "unused.c",
        "entry": "unused",
        "parameters": dict.fromkeys(NAMES, "range(1, 11)"),
        "constraints": constraints,
    }
    path.write_text(json.dumps({"lode": 1, "name": "huge", "arguments": [], "variants": [variant]}))


def measure(label: str, command: list[str], repeats: int, target_s: float) -> bool:
    """Prints a row of the table; true if the median time meets the target."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        times.append(time.perf_counter() - start)
    space = json.loads(output)["spaces"][0]
    valid = "not counted" if space["valid"] is None else f"{space['valid']:,}"
    median = statistics.median(times)
    print(f"| {label} | {space['total']:,} | {valid} | {median:.3f} | {target_s} |", flush=True)
    return median < target_s


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("t1", type=Path, nargs="?", help="a folder of T1 files to count")
    parser.add_argument("--lode", default="build/lode", help="the program (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    space = [options.lode, "space", "--json"]

    print("| Space | Total | Valid | Seconds | Target |\n|---|--:|--:|--:|--:|")
    met = [
        measure(path.stem, [*space, str(path)], options.repeats, COUNT_TARGET_S)
        for path in (sorted(options.t1.glob("*.json")) if options.t1 else [])
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "huge.json"
        for name, constraints in HUGE_SPACES.items():
            write_problem(path, constraints)
            command = [*space, str(path), "--sample", str(SAMPLES)]
            label = f"{SAMPLES:,} samples: {name}"
            met.append(measure(label, command, options.repeats, SAMPLE_TARGET_S))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
