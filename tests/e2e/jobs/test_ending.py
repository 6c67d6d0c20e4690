"""What a mock GPU's worker does for the ending while the search is still going on."""

import re

import pytest
from mock_gpus import install_working_gpu
from support import affine_problem, affine_source


@pytest.fixture
def gpu(lode):
    install_working_gpu(lode)
    lode.environment["LODE_CONFINE"] = "off"  # The reference and the mock write their logs.
    return lode


def write(lode, reference, **changes):
    problem = affine_problem("cuda", parameters={"P": [32, 64]}, block=["P"]) | changes
    lode.write_problem(problem, affine_source("cuda", prologue=""), reference)


def test_the_reference_runs_the_batterys_cases_before_the_first_trial(gpu):
    """The GPU opens only once the reference has met another size, and no case runs twice."""
    log, awaited = gpu.folder / "cases", gpu.folder / "awaited"
    gpu.environment["MOCK_AWAITED"] = str(awaited)
    note = f"""
        unsigned long hash = 0;
        for (int i = 0; i < 4 * n; i++) hash = 31 * hash + ((const unsigned char *)x)[i];
        int finite = 1; // For other inputs, the reference runs twice anyway.
        for (int i = 0; i < n; i++) finite &= __builtin_isfinite(x[i]);
        FILE *log = fopen("{log}", "a");
        if (finite) fprintf(log, "%d %lx\\n", n, hash);
        fclose(log);
        if (n > 30000) fclose(fopen("{awaited}", "w"));"""
    write(gpu, affine_source("c", "#include <stdio.h>", note))
    assert "verified  yes" in gpu.tune().stdout
    cases = log.read_text().splitlines()
    assert len(cases) == len(set(cases)) > 30


def test_a_rehearsed_case_still_catches_a_fault(gpu):
    """The mock computes 3 x + 1 at every size, and this reference does not."""
    gpu.environment["MOCK_AWAITED"] = awaited = str(gpu.folder / "awaited")
    other = f'if (n == 129) {{ fclose(fopen("{awaited}", "w")); memset(y, 0, 4 * n); return; }}'
    headers = "#include <stdio.h>\n#include <string.h>"
    write(gpu, affine_source("c", headers, other), size_constraints=["n >= 1"])
    result = gpu.tune()
    assert "the baseline is itself wrong with n=129" in result.stderr
    assert "verified  yes" not in result.stdout


def test_counters_start_once_for_all_sizes(gpu):
    log = gpu.folder / "cupti"
    gpu.environment["MOCK_CUPTI_LOG"] = str(log)
    write(gpu, affine_source("c", prologue=""), sizes=[{"n": 1009}, {"n": 509}])
    gpu.tune("--profile", "auto")
    profiles = [trial for trial in gpu.trials() if trial["phase"] == "profile"]
    assert [(trial["status"], trial["message"]) for trial in profiles] == [("ok", "")] * 4
    assert log.read_text() == "started\n"


NEAR_SIZES = [{"n": 1009}, {"n": 1000}, {"n": 977}, {"n": 960}]


def test_near_sizes_share_their_cases_and_each_passes_as_many(gpu):
    log = gpu.folder / "cases"
    note = f'FILE *log = fopen("{log}", "a"); fputc(0, log); fclose(log);'
    reference = affine_source("c", "#include <stdio.h>", note)
    counts = []
    for sizes in NEAR_SIZES[:1], NEAR_SIZES:
        log.write_bytes(b"")
        (gpu.folder / "run.h5").unlink(missing_ok=True)
        write(gpu, reference, sizes=sizes)
        assert gpu.tune().stdout.count("verified  yes") == len(sizes)
        confirmed = [trial for trial in gpu.trials() if trial["phase"] == "confirm"]
        cases = [int(re.search(r"(\d+) unseen", trial["message"])[1]) for trial in confirmed]
        counts.append((log.stat().st_size, min(cases)))
    (one_runs, one_cases), (four_runs, four_cases) = counts
    assert four_runs < 2.5 * one_runs and four_cases >= one_cases - 1


def test_a_shared_case_rejects_a_finalist_at_every_size(lode):
    """A size whose search ends after the fault is known does not make P=2 a finalist at all."""
    source = affine_source(prologue="if (P == 2 && n == 129) return;")
    problem = affine_problem(parameters={"P": [1, 2]}, defaults={"P": 1})
    slow = "for (volatile int i = 0; P == 1 && i < 20000; i++);"
    lode.write_problem(problem | {"sizes": NEAR_SIZES}, source.replace("if (P", slow + "if (P"))
    assert lode.tune().stdout.count("verified  yes") == len(NEAR_SIZES)
    confirmed = [trial for trial in lode.trials() if trial["phase"] == "confirm"]
    assert {trial["status"] for trial in confirmed if trial["config"]["P"] == 2} == {"wrong_result"}
    winners = [winner["config"] for winner in lode.json("best", "run.h5")["best"]]
    assert winners == [{"P": 1}] * len(NEAR_SIZES)
