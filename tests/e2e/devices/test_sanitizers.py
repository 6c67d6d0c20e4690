"""How compute-sanitizer shares a GPU with the battery, with stand-ins for both."""

import pytest
from mock_gpus import install_working_gpu
from support import ROOT, affine_problem, affine_source

pytestmark = pytest.mark.slow


@pytest.fixture(params=["shared", "exclusive"])
def gpu(lode, request):
    install_working_gpu(lode)
    lode.environment["LODE_SANITIZER"] = str(ROOT / "tests" / "mocks" / "compute-sanitizer")
    if request.param == "exclusive":
        lode.environment["MOCK_EXCLUSIVE"] = str(lode.write("context", ""))
    return lode


def write(lode, **changes):
    problem = affine_problem("cuda", parameters={"P": [32, 64, 128]}, block=["P"]) | changes
    lode.write_problem(problem, affine_source("cuda", prologue=""))


def test_every_winner_passes_both_tools(gpu):
    write(gpu, sizes=[{"n": 1009}, {"n": 509}, {"n": 251}])
    result = gpu.tune("--profile", "auto")
    assert result.stdout.count("memcheck, racecheck") == 3
    assert "warning" not in result.stderr


def test_a_finding_costs_only_its_own_finalist(gpu):
    gpu.environment["MOCK_FINDINGS"] = "memcheck1 memcheck3"  # all together, then the second alone
    write(gpu)
    gpu.tune()
    first_round = [trial for trial in gpu.trials() if trial["phase"] == "confirm"][:3]
    assert [trial["status"] for trial in first_round] == ["ok", "wrong_result", "ok"]
    assert "memcheck: Invalid __global__ read" in first_round[1]["message"]


def test_a_tool_that_fails_limits_the_verdict(gpu):
    tool = gpu.write("tool", "#!/bin/sh\nexit 1\n")
    tool.chmod(0o755)
    gpu.environment["LODE_SANITIZER"] = str(tool)
    write(gpu)
    assert "racecheck could not check" in gpu.tune().stderr
    assert "racecheck could not check" in " ".join(gpu.best()["limits"])


def test_the_tools_open_while_a_short_search_runs(lode):
    """The reference, which the first trial needs, waits until a tool has been started."""
    install_working_gpu(lode)
    started, mock = lode.folder / "started", ROOT / "tests" / "mocks" / "compute-sanitizer"
    tool = lode.write("tool", f'#!/bin/sh\necho "$2" >>{started}\nexec {mock} "$@"\n')
    tool.chmod(0o755)
    lode.environment["LODE_SANITIZER"] = str(tool)
    wait = f'while (access("{started}", F_OK)) usleep(1000);'
    lode.write_problem(
        affine_problem("cuda", parameters={"P": [32, 64]}, block=["P"]),
        affine_source("cuda", prologue=""),
        affine_source("c", "#include <unistd.h>", wait),
    )
    assert "memcheck, racecheck" in lode.tune().stdout
    assert sorted(started.read_text().split()) == ["memcheck", "racecheck"]


def test_near_sizes_share_one_run_of_each_tool(gpu):
    runs, mock = gpu.folder / "runs", ROOT / "tests" / "mocks" / "compute-sanitizer"
    tool = gpu.write("tool", f'#!/bin/sh\n{mock} "$@" && echo "$2" >>{runs}\n')
    tool.chmod(0o755)
    gpu.environment["LODE_SANITIZER"] = str(tool)
    write(gpu, sizes=[{"n": 1009}, {"n": 1000}, {"n": 977}])
    assert gpu.tune().stdout.count("memcheck, racecheck") == 3
    assert sorted(runs.read_text().split()) == ["memcheck", "racecheck"]


def test_a_finding_counts_at_every_size(gpu):
    gpu.environment["MOCK_FINDINGS"] = " ".join(f"memcheck{run}" for run in range(99))
    write(gpu, sizes=[{"n": 1009}, {"n": 1000}, {"n": 977}])
    gpu.tune()
    winners = gpu.json("best", "run.h5")["best"]
    assert [winner["verified"] for winner in winners] == [False] * 3
    assert all("Invalid __global__ read" in str(winner) for winner in winners)
