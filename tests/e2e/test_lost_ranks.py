"""Ranks die under Open MPI 5's fault tolerance. tests/lost-ranks runs this file."""

import contextlib
import os
import random
import signal
import socket
import time
from pathlib import Path

import pytest
from cluster import Cluster
from support import (
    BUILD,
    RANK,
    ROOT,
    RUN,
    affine_problem,
    affine_source,
    distinct_work,
    mpirun,
    rank_process,
    wait_until,
)

pytestmark = pytest.mark.skipif(BUILD.name != "build-ulfm", reason="needs tests/lost-ranks")
HOST = socket.gethostname().split(".")[0]
TRIALS = 12
TUNE = ("--strategy", "exhaustive", "--profile", "all", "--worker-timeout", "1h")
MOMENTS = ["survey", "search", "confirmation", "profiles", "ending"]


def write_slow_problem(lode):
    source = affine_source("c", "#include <unistd.h>", "usleep(20000 + 400 * P);")
    lode.write_problem(affine_problem(parameters={"P": f"range({TRIALS})"}), source)


def tolerant_mpirun(ranks, network="tcp"):
    return [*mpirun(ranks), "--with-ft", "ulfm", "--mca", "btl", f"self,{network}"]


def has_children(process):
    with contextlib.suppress(OSError):
        return bool(Path(f"/proc/{process}/task/{process}/children").read_text())
    return False


def await_start(lode, rank):
    """A rank has no children until MPI has started, which no death may interrupt."""
    process = wait_until(lambda: rank_process(lode, rank), f"rank {rank}")
    wait_until(lambda: has_children(process), "its first child")
    return process


def count(lode, phase):
    return sum(trial["phase"] == phase for trial in lode.trials_so_far())


def await_moment(lode, moment, victim, chance):
    """The confirmation follows the last trial, and the profiles follow the confirmation."""
    if moment != "survey":
        enough = chance.randrange(1, TRIALS - 3) if moment in ("search", "ending") else TRIALS
        wait_until(lambda: count(lode, "search") >= enough, "the search")
    if moment == "profiles":
        wait_until(lambda: count(lode, "confirm"), "the confirmation")
    if moment == "ending":  # A worker ends its children when it is told to stop.
        wait_until(lambda: has_children(victim), "its executor")
        while has_children(victim):
            time.sleep(0.001)
    time.sleep(chance.uniform(0, 0.2 if moment in ("search", "confirmation") else 0.01))


def start_and_kill(lode, moment, network, chance):
    """Starts anew whenever the job has ended before its moment was noticed."""
    for _ in range(10):
        (lode.folder / RUN).unlink(missing_ok=True)
        job = lode.start_tuning(*TUNE, prefix=tolerant_mpirun(4, network))
        ranks = chance.sample([1, 2, 3], 2)
        victims = [await_start(lode, rank) for rank in ranks]
        await_moment(lode, moment, victims[0], chance)
        if rank_process(lode, ranks[0]) and (moment != "profiles" or has_children(victims[0])):
            for victim in victims:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(victim, signal.SIGKILL)
            return job, ranks
        job.finish()
    raise AssertionError(f"no kill fell in the {moment}")


def assert_whole(lode, committed):
    assert lode.trials()[: len(committed)] == committed
    assert len(distinct_work(lode.searched())) == len(lode.searched()) == TRIALS
    assert {trial["status"] for trial in lode.searched()} == {"ok"}
    best = lode.best()
    assert best["confirmed"]
    assert best["config"] in [t["config"] for t in lode.trials() if t["phase"] == "profile"]
    assert not (lode.folder / f"{RUN}.journal").exists()


@pytest.mark.parametrize("network", ["tcp", "sm"])
@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("seed", [1, 2])
def test_the_job_outlives_workers_killed_at_a_random_moment(lode, seed, moment, network):
    """Two of the three die, so that the one with the confirmation is likely to be among them."""
    write_slow_problem(lode)
    chance = random.Random(f"{seed} {moment} {network}")
    job, ranks = start_and_kill(lode, moment, network, chance)
    committed = lode.trials_so_far()
    log = job.finish((0, 75)).stderr
    assert (job.status == 75) == ("died before it listed its devices" in log), log
    noticed = all(f"rank {rank} on " in log for rank in ranks)
    print(f"{moment}: {len(committed)} trials were committed; noticed while working: {noticed}")
    assert noticed or moment in ("profiles", "ending"), log
    assert_whole(lode, committed)


@pytest.mark.opencl
def test_other_classes_are_finished_when_the_last_worker_of_one_is_killed(lode):
    lode.write_problem(affine_problem("opencl", parameters={"P": "range(6)"}))
    # PoCL's two drivers stand in for two models of GPU.
    choose = f'[ {RANK} != 2 ] || export POCL_DEVICES=basic; exec "$@"'
    prefix = [*tolerant_mpirun(3), "sh", "-c", choose, "sh"]
    options = ("--device", "cpu", "--worker-timeout", "1h")
    job = lode.start_tuning(*options, prefix=prefix)
    wait_until(lambda: any(trial["rank"] == 2 for trial in lode.trials_so_far()), "its trial")
    os.kill(rank_process(lode, 2), signal.SIGKILL)
    assert "no worker is left for basic" in job.finish(75).stderr
    committed = lode.trials()
    assert sum(best["confirmed"] for best in lode.json("best", RUN)["best"]) == 1
    lode.tune(*options, prefix=prefix)
    assert lode.trials()[: len(committed)] == committed
    assert len({(t["device"], t["config"]["P"]) for t in lode.searched()}) == 12
    assert len(lode.searched()) == 12


@pytest.mark.parametrize("rank", [0, 1])
def test_a_job_that_loses_its_coordinator_or_its_only_worker_ends_and_resumes(lode, rank):
    write_slow_problem(lode)
    job = lode.start_tuning(*TUNE, prefix=tolerant_mpirun(2))
    committed = wait_until(lode.trials_so_far, "a trial")
    os.kill(rank_process(lode, rank), signal.SIGKILL)
    job.finish(75)
    lode.tune(*TUNE, prefix=tolerant_mpirun(2))
    assert_whole(lode, committed)


def test_bad_input_keeps_its_status(lode):
    assert "problem.json" in lode.tune(status=2, prefix=tolerant_mpirun(3)).stderr


@pytest.fixture
def cluster(tmp_path_factory, environment):
    """Open MPI 5's daemons refuse loopback, so jobs run on a node named after this host."""
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    started = Cluster(tmp_path_factory.mktemp("slurm"), environment | as_root, first=HOST)
    try:
        started.await_nodes()
        yield started
        started.cancel_all()
    finally:
        started.close()


@pytest.mark.parametrize(
    ("mishap", "requeues"),
    [("lost worker", 0), ("hung worker", 0), ("lost rank 0", 1), ("signal", 1)],
)
def test_the_job_script_requeues_only_when_it_must(lode, cluster, mishap, requeues):
    write_slow_problem(lode)
    ranks = ["--ntasks=3"] if "worker" in mishap else []
    script = (f"--nodelist={HOST}", "--nodes=1", *ranks, ROOT / "jobs" / "tune.slurm")
    options = (*TUNE, "--worker-timeout", "10s") if mishap == "hung worker" else TUNE
    job = cluster.submit(lode.folder, *script, "problem.json", "-o", RUN, *options)
    committed = wait_until(lode.trials_so_far, "a trial")
    if mishap == "signal":
        cluster("scancel", "--signal=USR1", job)
    else:
        victim = rank_process(lode, 0 if mishap == "lost rank 0" else 2)
        os.kill(victim, signal.SIGSTOP if mishap == "hung worker" else signal.SIGKILL)
    facts = cluster.await_end(job)
    log = (lode.folder / "log").read_text()
    assert (facts["JobState"], facts["Restarts"]) == ("COMPLETED", str(requeues)), log
    assert_whole(lode, committed)
