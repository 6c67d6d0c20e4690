"""`@lode.autotune`. Each test is a script in tests/cases/autotune, run by a Python with Triton."""

import json

import pytest
from packages import in_folder  # noqa: F401
from pythons import needs_packages
from support import CASES

SCRIPTS = CASES / "autotune"


def run(lode, script, *arguments, packages=("triton", "torch")):
    python = needs_packages(lode, *packages)
    return lode.spawn(python, SCRIPTS / script, *arguments).finish(0)


def test_a_kernel_from_a_closure_compiles_alone_and_its_outputs_are_found(lode):
    uses = json.loads(run(lode, "standalone.py", packages=["triton", "numpy"]).stdout)
    assert uses == {"read": ["count", "x"], "written": ["count", "out"]}
    assert "compiles in" in lode("check", "problem.json", "--arch", "sm_90").stdout


def test_a_call_is_written_out_without_a_gpu(lode):
    run(lode, "calls.py", "write")
    assert "3 configurations" in lode("check", "job/problem.json", "--arch", "sm_90").stdout


def test_configurations_that_triton_times_are_checked_against_each_other(lode):
    run(lode, "calls.py", "votes")


def test_tensors_behind_addresses_are_checked_and_restored(lode):
    lode.environment["TRITON_INTERPRET"] = "1"
    run(lode, "calls.py", "writes_through_addresses")


def test_a_leader_that_fails_later_gives_way(lode):
    run(lode, "fallen_leader.py", packages=["triton", "numpy"])


@pytest.mark.gpu
@pytest.mark.parametrize(
    "case", "faults in_place hooks odd_arguments addresses tuples own_timer".split()
)
def test_on_the_real_arguments(lode, case):
    run(lode, "calls.py", case)


@pytest.mark.gpu
def test_the_winner_is_remembered(lode):
    lode.environment["LODE_CACHE"] = str(lode.folder / "cache")
    first = run(lode, "calls.py", "plain").stdout
    lode.environment["LODE"] = "missing"
    assert run(lode, "calls.py", "plain").stdout == first
