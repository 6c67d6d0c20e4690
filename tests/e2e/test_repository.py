"""Problems that describe a whole repository."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from mock_gpus import install_gpus, uuid_of
from repositories import (
    PROBLEM,
    SCORE,
    commit,
    contents,
    example,
    find_nvcc,
    git,
    is_running,
    kill_ranks,
    scripted,
)
from support import RUN, mpirun, needs_guard, statuses, wait_until


@pytest.mark.slow
def test_a_killed_job_leaves_the_checkout_alone_and_resumes(lode):
    gate, nap = lode.folder / "gate", f"600.{os.getpid()}"
    held = f"test $BLOCK != 8 || test -e {gate} || setsid sleep {nap}; ./bench"
    parameters = {"BLOCK": [1, 8], "PADDING": [0, 16]}
    project = example(lode, "make", benchmark=held, parameters=parameters, rounds=2, samples=1)
    # The job must see an edit, a new file, and none of the stale objects.
    lode.write("project/src/new.h", "#define NEW 1\n")
    with (project / "bench.c").open("a") as source:
        source.write('#include "new.h"\n')
    lode.write("project/bench.o", "stale")
    before = contents(project)

    options = ("--strategy", "exhaustive", "--in-flight", "1")
    job = lode.start_tuning(*options, problem=PROBLEM, prefix=mpirun(3))
    wait_until(lambda: is_running(nap) and lode.trials_so_far(), "a trial, and a held benchmark")
    kill_ranks(job)
    wait_until(lambda: not is_running(nap), "the benchmark to end")
    earlier = lode.searched()
    assert contents(project) == before

    gate.mkdir()  # A new file that a command names would make the results stale.
    job = lode.tune(problem=PROBLEM, prefix=mpirun(3))
    assert "including uncommitted changes to bench.c, src/new.h" in job.stderr
    trials = lode.searched()
    assert trials[: len(earlier)] == earlier
    assert [trial["status"] for trial in trials] == ["ok"] * 4
    best = lode.best()
    assert (best["verified"], best["time_ms"], best["unit"]) == (True, None, "GB/s")
    assert best["value"] >= best["baseline"]["value"]
    assert contents(project) == before


def test_each_failure_has_its_status_and_none_wins(lode):
    nap = f"601.{os.getpid()}"
    lode.write(
        "project/bench.sh",
        f"""case $P in
        good) printf '\\033[1mscore:\\033[0m 2.5\\r\\n';;
        fails) echo score: 99; exit 1;;
        silent) ;;
        twice) echo score: 99; echo score: 98;;
        infinite) echo score: inf;;
        hangs) echo score: 99; (setsid sleep {nap} &); sleep {nap};;
        killed) echo score: 99; kill -9 $$;;
        *) echo score: 1;;
        esac""",
    )
    expected = {
        "$(touch spliced)": "ok",
        "good": "ok",
        "unbuilt": "compile_error",
        "wrong": "wrong_result",
        "fails": "crash",
        "silent": "wrong_result",
        "twice": "wrong_result",
        "infinite": "wrong_result",
        "hangs": "timeout",
        "killed": "crash",
    }
    scripted(
        lode,
        parameters={"P": list(expected)},
        build='test "$P" != unbuilt || { echo x.c: error: no luck; false; }',
        test='echo $P; test "$P" != wrong -a ! -e spliced',
        benchmark=". ./bench.sh",
    )
    lode.tune("--timeout", "1s", problem=PROBLEM)
    trials = {trial["config"]["P"]: trial for trial in lode.searched()}
    assert statuses(trials.values()) == expected
    assert not is_running(nap)
    assert "x.c: error: no luck" in trials["unbuilt"]["message"]
    assert "$ . ./bench.sh\nscore: 2.5\n[exited with status 0" in trials["good"]["log"]
    best = lode.best()
    assert (best["config"], best["value"], best["speedup"]) == ({"P": "good"}, 2.5, 2.5)

    again = lode.json("reproduce", RUN, best["trial"])
    assert (again["status"], again["value"]) == ("ok", 2.5)
    assert "2.50x over the baseline's 1 GB/s" in lode("best", RUN).stdout
    lode("report", RUN, "-o", "report.html")
    assert re.search(r"2\.5\sGB/s", (lode.folder / "report.html").read_text())
    assert lode.json("compare", RUN)["comparisons"][0]["matrix"] == [[1.0]]

    scripted(lode, test="true", benchmark="echo score 2")
    lode.tune(problem=PROBLEM, run="later.h5")
    assert "2.5 GB/s to 2 GB/s, -20.0%" in lode("compare", RUN, "later.h5", status=1).stdout


def test_builds_are_shared_and_only_content_makes_results_stale(lode):
    lode.write("project/unit", "1")
    keys = {
        "run_time": ["R"],
        "build": 'test ! -e built -a -z "$R" && echo $B > built',
        "benchmark": "echo score $(($(cat built) * R * $(cat unit)))",
        "metric": SCORE | {"unit": "us", "goal": "min"},
        "defaults": {"B": 3, "R": 2},
    }
    run = "project/results"
    scripted(lode, parameters={"B": [3, 1], "R": [2, 1]}, **keys)
    lode.tune(problem=PROBLEM, run=run)
    trials = lode.searched(run)
    assert all(trial["value"] == trial["config"]["B"] * trial["config"]["R"] for trial in trials)
    assert sum(trial["compile_s"] > 0 for trial in trials) == 2
    assert all(trial["compile_s"] > 0 for trial in lode.trials(run) if trial["phase"] == "confirm")
    best = lode.best(run)
    assert (best["time_ms"], best["speedup"], best["verified"]) == (0.001, 6, False)

    scripted(lode, parameters={"B": [3, 1], "R": [2, 1, 5]}, **keys)
    lode.tune(problem=PROBLEM, run=run)
    assert lode.searched(run)[:4] == trials
    lode.write("project/unit", "10")
    lode.tune("--budget", "1", problem=PROBLEM, run=run)
    assert [trial["value"] for trial in lode.searched(run)] == [60]


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["cuda", "hip"])
def test_a_command_sees_its_own_gpu_and_nothing_of_the_job(lode, backend):
    install_gpus(lode, backend, 2)
    lode.environment |= {"LODE_LLM_KEY": "secret", "SLURM_STEP_ID": "7", "MINE": "kept"}
    lode.environment |= {"MINE_TOO": "not named"}
    shown = "env | grep -E '^(CUDA_V|ROCR_V|LODE_LLM|SLURM_|PMIX?_RANK|MINE)'; echo score 1"
    scripted(
        lode, device="auto", parameters={"P": [0, 1, 2, 3]}, benchmark=shown, environment="MINE"
    )
    lode.tune(problem=PROBLEM, prefix=mpirun(3))
    for trial in lode.searched():
        number = [uuid_of(backend, 0), uuid_of(backend, 1)].index(trial["device_uuid"])
        visible = {
            "cuda": {"CUDA_VISIBLE_DEVICES": trial["device_uuid"]},
            "hip": {"ROCR_VISIBLE_DEVICES": str(number)},
        }[backend]
        assert dict(re.findall(r"(?m)^(\w+)=(.*)$", trial["log"])) == visible | {"MINE": "kept"}


def test_a_command_writes_only_in_its_checkout(lode):
    needs_guard("Landlock")
    outside = lode.folder / "project" / "outside"
    keys = {"build": f"touch inside $TMPDIR/x {outside}", "benchmark": "true"}
    scripted(lode, **keys)
    assert "Permission denied" in lode("check", PROBLEM, status=2).stderr
    assert not outside.exists()
    scripted(lode, confine=False, **keys)
    assert "the baseline builds" in lode("check", PROBLEM).stdout
    assert outside.exists()


@pytest.mark.slow
def test_a_command_can_start_mpi(lode):
    scripted(
        lode, benchmark=" ".join(mpirun(2)) + " echo score 4", metric=SCORE | {"match": "last"}
    )
    lode.tune(problem=PROBLEM, prefix=mpirun(1))
    assert lode.best()["value"] == 4


@pytest.mark.slow
def test_cmake_finds_mpi_without_the_network(lode):
    rules = "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nfind_package(MPI REQUIRED)\n"
    lode.write("project/CMakeLists.txt", rules)
    scripted(lode, parameters={"P": [0]}, build="cmake -B build", benchmark="echo score 4")
    lode.tune(problem=PROBLEM)
    assert lode.best()["value"] == 4


def test_what_cannot_work_is_refused_by_name(lode):
    def refusal(**keys):
        scripted(lode, **{"benchmark": "true"} | keys)
        return lode("check", PROBLEM, status=2).stderr

    assert "'LD_PRELOAD' would change" in refusal(parameters={"LD_PRELOAD": ["a"]})
    assert "'BLOCK'" in refusal(parameters={"BLOCK": [1]}, run_time=["BLOK"])
    assert "parentheses" in refusal(metric=SCORE | {"pattern": "score"})
    assert "blank" in refusal(test=" ")
    assert "must lie in a git checkout" in refusal(repository="/")
    large = lode.write("project/large.bin", "x" * (1 << 21))
    assert "untracked: large.bin" in refusal()
    large.unlink()
    commit(lode.write("project/library/file", "").parent)
    git(lode.folder / "project", "add", "library")
    assert "library is a submodule" in refusal()


@pytest.mark.gpu
def test_a_cmake_application_is_tuned(lode):
    find_nvcc(lode)
    parameters = {"BLOCK": [32, 256], "BLOCKS_PER_SM": [4]}
    example(lode, "cmake", parameters=parameters, samples=1, rounds=2)
    print(lode.tune(problem=PROBLEM).stdout)
    assert statuses(lode.searched(), "BLOCK") == {32: "ok", 256: "ok"}, lode.searched()
    best = lode.best()
    assert (best["config"]["BLOCK"], best["verified"]) == (256, True)


def find_triton(lode):
    names = ["torch", "triton", "pytest"]
    probe = f"import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, {names})))"
    for folder in [Path(sys.executable).parent, *map(Path, os.get_exec_path())]:
        python = folder / "python3"
        if python.exists() and subprocess.run([python, "-c", probe], check=False).returncode == 0:
            lode.environment["PATH"] = f"{folder}{os.pathsep}{lode.environment['PATH']}"
            return
    pytest.skip("needs a python3 with PyTorch, Triton and pytest")


@pytest.mark.gpu
def test_a_triton_kernel_is_tuned(lode):
    """Python takes seconds to start, so the baseline is the winner, and the only finalist."""
    find_triton(lode)
    lode.environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    space = {"parameters": {"BLOCK": [32, 1024], "WARPS": [1]}, "defaults": {"BLOCK": 1024}}
    example(lode, "triton", samples=1, rounds=1, **space)
    print(lode.tune("--timeout", "2m", problem=PROBLEM).stdout)
    assert statuses(lode.searched(), "BLOCK") == {32: "ok", 1024: "ok"}, lode.searched()
    best = lode.best()
    assert (best["config"]["BLOCK"], best["verified"]) == (1024, True)
    assert best["time_ms"] == pytest.approx(best["value"] / 1000)


def test_a_unit_stays_text_and_a_page_follows_the_umask(lode):
    scripted(lode, benchmark="echo score 1", metric=SCORE | {"unit": "*/ oops \u202e"})
    assert "oops \\xe2\\x80\\xae" in lode.tune(problem=PROBLEM).stdout.lower()
    assert "*/ oops" not in lode("export", RUN, "--format", "header", "--unverified").stdout
    lode("report", RUN, "-o", "page.html", prefix=["sh", "-c", 'umask 077; exec "$@"', "sh"])
    assert (lode.folder / "page.html").stat().st_mode & 0o777 == 0o600
