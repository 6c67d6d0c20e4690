"""Stopping, in every way, and going on."""

import os
import random
import signal
import time

import h5py
import pytest
from support import (
    RUN,
    affine_problem,
    affine_source,
    distinct_work,
    is_mpich,
    mpirun,
    statuses,
    unshare,
    wait_until,
)

JOURNAL = f"{RUN}.journal"


def write_long_problem(lode, sizes):
    """Many trials from few binaries. Gives their number."""
    problem = affine_problem(parameters={"P": "range(12)"})
    problem["sizes"] = [{"n": n} for n in range(1, sizes + 1)]
    lode.write_problem(problem)
    return 12 * sizes


def start_gated(lode, *options, prefix=()):
    """Starts a job that commits some trials, and cannot end until the file `open` exists."""
    gate = lode.folder / "open"
    prologue = f'for (int t = 0; P == 3 && t < 300000 && access("{gate}", F_OK); t++) usleep(1000);'
    source = affine_source("c", "#include <unistd.h>", prologue)
    lode.write_problem(affine_problem(parameters={"P": "range(5)"}), source)
    options = ("--strategy", "exhaustive", "--timeout", "10m", "--in-flight", "1", *options)
    return lode.start_tuning(*options, prefix=prefix)


def assert_resumes_to_the_end(lode):
    before = lode.trials()
    lode.write("open", "")
    lode.tune("--strategy", "exhaustive")
    assert lode.trials()[: len(before)] == before
    assert statuses(lode.searched()) == dict.fromkeys(range(5), "ok")


@pytest.mark.slow
def test_100_kills_lose_no_committed_trial_and_repeat_none(lode):
    # A whole short run shows how long this machine takes to get going, and fills the cache.
    write_long_problem(lode, 1)
    lode.tune(run="fill.h5")
    start = time.monotonic()
    lode.tune("--budget", "2", run="short.h5")
    window_s = 1.5 * (time.monotonic() - start)

    total = write_long_problem(lode, 25)
    generator = random.Random(1)
    runs, committed, kills, fruitful = 0, [], 0, 0
    while kills < 100:
        run = f"{runs}.h5"
        job = lode.start_tuning(run=run)
        time.sleep(generator.uniform(0, window_s))
        seen = lode.trials_so_far(run) if kills % 4 == 0 else committed
        if job.running:
            kill = os.killpg if kills % 2 else os.kill
            kill(job.process.pid, signal.SIGKILL)
        killed = job.finish((0, -signal.SIGKILL)).status != 0
        kills += killed

        trials = lode.trials_so_far(run)
        assert trials[: len(committed)] == committed
        assert trials[: len(seen)] == seen
        searched = [trial for trial in trials if trial["phase"] == "search"]
        assert len(distinct_work(searched)) == len(searched)
        fruitful += killed and len(trials) > len(committed)
        # The load changes, and a confirmation takes longer than a trial.
        window_s *= 0.8 if len(trials) > len(committed) else 1.05
        committed = trials
        if not killed:
            assert len(searched) == total
            runs, committed = runs + 1, []
    assert fruitful >= 10, "the kills came too early to prove anything"

    run = f"{runs}.h5"
    lode.tune(run=run)
    assert lode.trials(run)[: len(committed)] == committed
    searched = lode.searched(run)
    assert len(distinct_work(searched)) == len(searched) == total
    assert {trial["status"] for trial in searched} == {"ok"}


def test_a_full_disk_loses_no_committed_trial(lode):
    # Room to replace an empty run, as a job does when it starts, and for a part of the journal.
    write_long_problem(lode, 1)
    lode.tune("--budget", "1", run="small.h5")
    room = 2 * (lode.folder / "small.h5").stat().st_size + 32768
    total = write_long_problem(lode, 25)
    disk = lode.folder / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={room}", "none", str(disk)]
    script = f'{" ".join(mount)} && "$@"; status=$?; cp disk/* .; exit $status'
    prefix = [*unshare("-rm", *mount), "sh", "-c", script, "sh"]
    assert "No space left" in lode.tune(run=f"disk/{RUN}", prefix=prefix, status=(1, 75)).stderr

    before = lode.trials()
    assert 0 < len(before) < total
    lode.tune()
    assert lode.trials()[: len(before)] == before
    searched = lode.searched()
    assert len(distinct_work(searched)) == len(searched) == total


def test_a_torn_record_at_the_end_of_the_journal_is_dropped(lode):
    job = start_gated(lode)
    wait_until(lambda: len(lode.trials_so_far()) == 3, "three trials")
    job.close()
    journal = lode.folder / JOURNAL
    journal.write_bytes(journal.read_bytes()[:-5])
    assert len(lode.trials()) in (2, 3)
    assert_resumes_to_the_end(lode)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGUSR1", "SIGALRM"])
def test_a_signal_stops_cleanly_with_status_75(lode, name):
    job = start_gated(lode)
    wait_until(lode.trials_so_far, "a trial")
    job.process.send_signal(getattr(signal, name))
    job.finish(75)
    assert h5py.is_hdf5(lode.folder / RUN)
    assert_resumes_to_the_end(lode)


def test_a_warning_signal_reaches_the_ranks_through_mpirun(lode):
    lode.environment["LODE_STATUS_FILE"] = str(lode.folder / "status")
    job = start_gated(lode, prefix=mpirun(2))
    wait_until(lode.trials_so_far, "a trial")
    job.process.send_signal(signal.SIGUSR1)
    # Once MPICH's launcher has passed on a signal, it mostly drops the ranks' statuses.
    job.finish((0, 75) if is_mpich() else 75)
    assert (lode.folder / "status").read_text().strip() == "75"
    assert_resumes_to_the_end(lode)


def test_a_second_writer_is_refused_and_readers_are_not(lode):
    job = start_gated(lode)
    wait_until(lode.trials_so_far, "a trial")
    assert RUN in lode.tune(status=1).stderr
    assert lode.best()["config"]["P"] in range(3)
    lode.write("open", "")
    job.finish()
    assert statuses(lode.searched()) == dict.fromkeys(range(5), "ok")


def test_a_finished_run_has_nothing_left_to_do(lode):
    lode.write_problem(affine_problem())
    lode.tune()
    before = lode.trials()
    lode.tune()
    assert lode.trials() == before


def test_the_hdf5_file_alone_resumes_with_a_larger_budget(lode):
    lode.write_problem(affine_problem(parameters={"P": "range(12)"}))
    lode.tune("--strategy", "random", "--budget", "3")
    before = lode.trials()
    (lode.folder / RUN).rename(lode.folder / "moved.h5")
    lode.tune("--strategy", "random", "--budget", "7", run="moved.h5")
    assert lode.trials("moved.h5")[: len(before)] == before
    assert len(statuses(lode.searched("moved.h5"))) == 7


def test_widening_a_range_keeps_the_old_results(lode):
    lode.write_problem(affine_problem(parameters={"P": [1, 2]}))
    lode.tune()
    before = lode.searched()
    lode.write_problem(affine_problem(parameters={"P": [0, 1, 2, 3]}))
    lode.tune()
    assert lode.searched()[:2] == before
    assert statuses(lode.searched()) == dict.fromkeys(range(4), "ok")


def test_reading_a_run_leaves_it_unchanged(lode):
    lode.write_problem(affine_problem())
    folder = lode.folder / "archive"
    folder.mkdir()
    run = folder / RUN
    lode.tune(run=run)

    def state():
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}

    before = state()
    for path in [*before, folder]:
        path.chmod(0o555)
    lode("reproduce", run, lode.best(run)["trial"])
    for form in ("jsonl", "csv", "source"):
        lode("export", run, "--format", form)
    assert state() == before
    folder.chmod(0o755)
