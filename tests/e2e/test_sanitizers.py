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
