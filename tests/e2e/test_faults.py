"""A configuration that fails costs its own trial and nothing else."""

import json

import pytest
from support import CASES, GRID_LANGUAGES, RUN, affine_problem, affine_source, mpirun, statuses

FAULTS = CASES / "faults"
EXPECTED = {int(k): v for k, v in json.loads((FAULTS / "expected.json").read_text()).items()}

# The modes of cases/faults that cannot harm the process or the device.
WRONG_ANSWERS = """
#if MODE == 1
#error this configuration does not compile
#endif
    if (i < (MODE == 5 ? n / 2 : n))
        y[i] = MODE == 6 && i == n - 1 ? NOT_A_NUMBER : 3.0f * x[i] + 1.0f;
    if (MODE == 7 && i == 0)
        y[n] = 0.0f;
    if (MODE == 8 && i == 0)
        x[0] += 1.0f;
}
"""

OPENCL_FAULTS = """
#define NOT_A_NUMBER NAN
__kernel void affine(int n, __global float *x, __global float *y)
{
    const int i = get_global_id(0);
"""

CUDA_FAULTS = """
#define NOT_A_NUMBER __int_as_float(0x7fc00000)
__device__ unsigned long long nanoseconds()
{
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__global__ void affine(int n, float *x, float *y)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (MODE == 2)
        *(volatile float *)16 = 0.0f;
    // It ends by itself, so that a broken timeout cannot hold the GPU.
    if (MODE == 3 && i == 0)
        for (const auto start = nanoseconds(); nanoseconds() - start < 15000000000ull;) {
        }
    if (MODE == 4)
        __trap();
"""


def assert_expected(trials, expected):
    found = statuses(trials, "MODE")
    assert found.keys() == expected.keys()
    for trial in trials:
        assert trial["status"] in expected[trial["config"]["MODE"]], trial
        if trial["status"] == "ok":
            assert trial["time_ms"] > 0
        else:
            assert trial["time_ms"] is None
            assert trial["message"]


@pytest.mark.parametrize("prefix", [[], mpirun(3)], ids=["alone", "mpirun"])
def test_each_fault_gets_its_status(lode, prefix):
    lode.tune("--timeout", "2s", problem=FAULTS / "problem.json", prefix=prefix)
    trials = lode.searched()
    assert_expected(trials, EXPECTED)
    assert {trial["rank"] for trial in trials} <= ({1, 2} if prefix else {0})
    assert lode.best()["config"]["MODE"] in (0, 9)
    assert lode.best()["verified"] is True


@pytest.mark.gpu
@pytest.mark.parametrize("prefix", [[], mpirun(2)], ids=["alone", "mpirun"])
def test_each_cuda_fault_gets_its_status(lode, prefix):
    problem = affine_problem("cuda", parameters={"MODE": "range(10)"})
    lode.write_problem(problem, CUDA_FAULTS + WRONG_ANSWERS)
    lode.tune("--timeout", "3s", "--strategy", "exhaustive", prefix=prefix)
    device_error = ["crash", "launch_error"]
    assert_expected(lode.searched(), EXPECTED | {2: device_error, 4: device_error})
    assert lode.best()["config"]["MODE"] in (0, 9)


@pytest.mark.opencl
def test_each_opencl_fault_gets_its_status(lode):
    modes = [0, 1, 5, 6, 7, 8, 9]
    problem = affine_problem("opencl", parameters={"MODE": modes})
    lode.write_problem(problem, OPENCL_FAULTS + WRONG_ANSWERS)
    lode.tune()
    assert_expected(lode.searched(), {mode: EXPECTED[mode] for mode in modes})


@pytest.mark.parametrize("fault", ["abort()", "*(volatile int *)16 = 0"], ids=["abort", "access"])
def test_one_crash_in_twenty_spares_the_other_nineteen(lode, fault):
    # The fault is chosen at run time, so that both cases share their binaries.
    body = "if (P == 7 && n == 100) abort(); if (P == 7) *(volatile int *)16 = 0;"
    problem = affine_problem(parameters={"P": "range(20)"})
    problem["sizes"] = [{"n": 100 if fault == "abort()" else 101}]
    lode.write_problem(problem, affine_source("c", "#include <stdlib.h>", body))
    lode.tune()
    assert statuses(lode.searched()) == {p: "crash" if p == 7 else "ok" for p in range(20)}


def test_a_compiler_that_never_returns_times_out(lode):
    endless = r"""
#if P == 1
__asm__(".rept 9999\n.rept 9999\n.rept 9999\n.endr\n.endr\n.endr");
#endif"""
    lode.write_problem(affine_problem(), affine_source("c", endless))
    lode.tune("--compile-timeout", "3s", "--compilers", "1", "--strategy", "exhaustive")
    trials = lode.searched()
    assert statuses(trials) == {0: "ok", 1: "timeout", 2: "ok"}
    assert [trial["stage"] for trial in trials if trial["status"] == "timeout"] == ["compile"]


def test_half_of_a_space_may_fail_to_compile(lode):
    source = affine_source("c", "#if P % 2 == 0\n#error even is unwelcome\n#endif")
    lode.write_problem(affine_problem(parameters={"P": "range(8)"}), source)
    lode.tune()
    trials = lode.searched()
    assert statuses(trials) == {p: "ok" if p % 2 else "compile_error" for p in range(8)}
    assert all("even is unwelcome" in t["message"] for t in trials if t["status"] != "ok")
    assert lode.best()["config"]["P"] % 2 == 1
    assert lode("export", RUN, "--format", "csv").stdout.count("compile_error") == 4
    assert "void affine" in lode("export", RUN, "--format", "source").stdout


def test_no_working_configuration_is_status_3(lode):
    lode.write_problem(affine_problem(), affine_source(prologue="return;"))
    lode.tune(status=3)
    assert set(statuses(lode.searched()).values()) == {"wrong_result"}


@pytest.mark.parametrize("language", GRID_LANGUAGES)
def test_a_failed_launch_never_becomes_a_time(lode, language):
    # 64 threads break the kernel's own bound, and 2**20 break every device's.
    source = affine_source(language, prologue="")
    source = source.replace("__global__", "__global__ __launch_bounds__(32)")
    source = source.replace("__kernel", "__kernel __attribute__((reqd_work_group_size(32, 1, 1)))")
    problem = affine_problem(language, parameters={"P": [32, 64, 2**20]}, block=["P"], grid=[4])
    lode.write_problem(problem, source)
    lode.tune()
    trials = lode.searched()
    failed = [trial for trial in trials if trial["config"]["P"] != 32]
    assert len(failed) == 2
    for trial in failed:
        assert trial["status"] in ("launch_error", "resource_limit")
        assert trial["time_ms"] is None
    assert lode.best()["config"] == {"P": 32}
