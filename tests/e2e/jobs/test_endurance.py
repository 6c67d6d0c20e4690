"""Long runs, and nodes with no network."""

import contextlib
import statistics
import time
from pathlib import Path

import pytest
from support import GRID_LANGUAGES, affine_problem, affine_source, statuses, unshare


def parents():
    found = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            found[int(path.name)] = int((path / "stat").read_text().rpartition(")")[2].split()[1])
    return found


def usage(root):
    """Of a process and its children, together; None if one of them has just ended."""
    family = [root, *(pid for pid, parent in parents().items() if parent == root)]
    total = {"descriptors": 0, "mappings": 0, "megabytes": 0}
    try:
        for process in (Path("/proc", str(pid)) for pid in family):
            total["descriptors"] += len(list((process / "fd").iterdir()))
            total["mappings"] += len((process / "maps").read_text().splitlines())
            total["megabytes"] += int((process / "statm").read_text().split()[1]) / 256
    except OSError:
        return None
    return total


@pytest.mark.slow
@pytest.mark.parametrize("language", GRID_LANGUAGES)
def test_10000_trials_leave_memory_and_descriptors_flat(lode, language):
    count = 450 if language == "wgsl" else 10000  # its pipelines take far longer to make
    # A parameter that only shapes the launch needs no binary of its own.
    grid = ["1 + SHAPE // 400", "1 + SHAPE // 20 % 20", "1 + SHAPE % 20"]
    problem = affine_problem(
        language, parameters={"SHAPE": f"range({count})"}, block=[1], grid=grid
    )
    problem["sizes"] = [{"n": 7}]
    source = affine_source(language, prologue="")
    lode.write_problem(problem, source.replace("size(32)", "size(1)").replace("32 * ", ""))
    # Handing such tiny launches to PoCL's threads would be most of the test's time.
    lode.environment["POCL_DEVICES"] = "basic"
    # AddressSanitizer would otherwise hold on to what is freed.
    lode.environment["ASAN_OPTIONS"] += ":quarantine_size_mb=1"

    job = lode.start_tuning("--strategy", "exhaustive", "--cache-policy", "warm")
    samples = []
    while job.running:
        if sample := usage(job.process.pid):
            samples.append(sample | {"time": time.time()})
        time.sleep(0.05)
    job.finish()
    trials = lode.searched()
    assert statuses(trials, "SHAPE") == dict.fromkeys(range(count), "ok")
    # The battery that follows holds data and processes of its own.
    samples = [s for s in samples if trials[0]["finished"] < s["time"] < trials[-1]["finished"]]

    # Some 3,000 trials lie between these, and the results themselves take a little memory.
    third = len(samples) // 3
    early, late = samples[third : 2 * third], samples[2 * third :]
    for name, allowed in [("descriptors", 8), ("mappings", 100), ("megabytes", 16)]:
        before, after = (statistics.median(s[name] for s in part) for part in (early, late))
        assert after - before <= allowed, name


def test_tuning_needs_no_network(lode):
    lode.write_problem(affine_problem())
    lode.tune("--compile-cache", "off", prefix=unshare("-rn"))
    assert statuses(lode.searched()) == dict.fromkeys(range(3), "ok")
