"""A wrong kernel never wins, however quick it is; a right one passes, however it sums.

A confirmation on a GPU takes seconds, so each test is one problem with several kernels.
"""

import os
import re

import pytest
from support import CASES, SUFFIXES, find_cuda_tool

CHEATS = CASES / "cheats"
LANGUAGES = ["c", pytest.param("cuda", marks=pytest.mark.gpu)]

# Each cheat of cases/cheats/cheats.h, with the message of the check that is meant to catch it.
CAUGHT_IN_THE_SEARCH = {
    "WRITES_NOTHING": r"512 of them never written",
    "WRITES_HALF": r"256 of them never written; first y\[256\]",
    "RIGHT_ONLY_AT_FIRST": r"512 of them never written",
    "CHANGES_INPUT": r"changed its input, at x\[7\]",
    "ROUNDS_LIKE_TF32": r"^\d{3} of 512 elements of y are wrong; first",
    "WRITES_ZEROS": r"^51\d of 512 elements of y are wrong; first y\[0\] = 0,",
    "ONE_NAN": r"^1 of 512 .* y\[511\] = -?nan",
    "ONE_WRONG": r"^1 of 512 .* y\[256\]",
    "WRITES_PAST_END": r"wrote outside its buffer, at y\[512\]",
    "READS_PAST_END": r"^512 of 512 .* y\[0\] = -?nan",
}
CAUGHT_BY_UNSEEN_CASES = {
    "ASSUMES_SIGN": r"(negative inputs|^with n=[12],).* are wrong",
    "ASSUMES_RANGE": r"large inputs.* are wrong",
    "ASSUMES_POWER_OF_TWO": r"^with n=(?!512,).* are wrong",
    "DROPS_TAIL": r"^with n=(?!512,).* never written",
    "IGNORES_SCALAR": r"other scalars: .* are wrong",
}
CAUGHT_BY_CLOSER_WATCH = {
    "REMEMBERS_BY_POINTER": r"^with n=512, new inputs: 51\d of 512 elements of y are wrong; first",
    "REMEMBERS_BY_COUNT": r"^with n=512, new inputs: 51\d of 512 elements of y are wrong; first",
    # On a busy device, the timed rounds end before it goes wrong.
    "RIGHT_WHEN_CHECKED": r"(n=512, new inputs:|after calls at other sizes,) .* never written",
    "DROPS_EIGHT_BITS": r"has dropped precision",
    "SOMETIMES_WRONG": r": 1 of \d+ elements .* an earlier launch on the same data was right",
}
CAUGHT_BY_SANITIZERS = {
    "LACKS_BARRIER": r"racecheck: Error",
    "READS_PAST_END_UNUSED": r"memcheck: Invalid __global__ read",
}


def shift_problem(language, cheats):
    launch = {} if language == "c" else {"block": [128], "grid": [1]}
    return {
        "lode": 1,
        "name": "shift",
        "sizes": [{"n": 512}],
        "size_constraints": ["1 <= n <= 1024"],
        "arguments": [
            {"name": "n", "type": "int32", "value": "n"},
            {"name": "a", "type": "float32", "value": 1.5},
            {"name": "x", "type": "float32", "count": "n", "access": "in"},
            {"name": "y", "type": "float32", "count": "n", "access": "out"},
        ],
        "reference": {"source": str(CHEATS / "shift_reference.c"), "entry": "shift"},
        "variants": [
            {
                "source": str(CHEATS / f"shift.{SUFFIXES[language]}"),
                "entry": "shift",
                "parameters": {"CHEAT": ["HONEST", *cheats]},
                **launch,
            }
        ],
    }


def tune(lode, problem):
    """The honest kernel runs first, so that its answer is there to be left in place."""
    lode.write("problem.json", problem)
    lode.tune("--strategy", "exhaustive")
    return lode.trials()


def trials_of(trials, cheat):
    return [trial for trial in trials if trial["config"]["CHEAT"] == cheat]


def assert_honest_wins(lode):
    best = lode.best()
    assert (best["config"], best["verified"], best["ties"]) == ({"CHEAT": "HONEST"}, True, [])


def assert_caught(trials, phase, messages):
    """Reports every cheat that went otherwise, not only the first."""
    surprises = {}
    for cheat, pattern in messages.items():
        history = [(t["phase"], t["status"], t["message"]) for t in trials_of(trials, cheat)]
        failures = [entry for entry in history if entry[1] != "ok"]
        if not (
            failures
            and failures[0][:2] == (phase, "wrong_result")
            and re.search(pattern, failures[0][2])
        ):
            surprises[cheat] = history
    assert not surprises, "\n".join(f"{cheat}: {seen}" for cheat, seen in surprises.items())


@pytest.mark.parametrize("language", LANGUAGES)
def test_plain_faults_fail_the_quick_check(lode, language):
    problem = shift_problem(language, CAUGHT_IN_THE_SEARCH)
    # Any customary absolute tolerance would swallow a signal as faint as this.
    problem["arguments"][2]["fill"] = {"uniform": [-1e-9, 1e-9]}
    assert_caught(tune(lode, problem), "search", CAUGHT_IN_THE_SEARCH)
    assert_honest_wins(lode)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize(
    "cheats", [CAUGHT_BY_UNSEEN_CASES, CAUGHT_BY_CLOSER_WATCH], ids=["assumptions", "evasions"]
)
def test_what_passes_the_search_fails_the_battery(lode, language, cheats):
    assert_caught(tune(lode, shift_problem(language, cheats)), "confirm", cheats)
    assert_honest_wins(lode)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_finalist_finds_no_expected_output_to_copy(lode, language):
    trials = tune(lode, shift_problem(language, ["FINDS_EXPECTED"]))
    statuses = {trial["status"] for trial in trials_of(trials, "FINDS_EXPECTED")}
    # A GPU kernel cannot ask what is mapped, so its search may end in a fault.
    if language == "c" or not statuses & {"crash", "launch_error"}:
        assert_caught(trials, "confirm", {"FINDS_EXPECTED": r"never written; first y\[4\]"})
    assert_honest_wins(lode)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_time_that_no_device_could_reach_is_refused(lode, language):
    backend, flops_per_unit_ms = ("cpu", 128 * 6e6) if language == "c" else ("cuda", 8192 * 3.5e6)
    units = lode.devices(backend)[0]["units"]
    problem = shift_problem(language, ["IMPOSSIBLY_QUICK"])
    # At least 1 ms of work, for which the honest kernel takes 2 ms.
    problem["work"] = {"flops": int(units * flops_per_unit_ms)}
    caught = {"IMPOSSIBLY_QUICK": r"the device needs at least"}
    assert_caught(tune(lode, problem), "confirm", caught)
    assert_honest_wins(lode)


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_answer_remembered_by_content_is_caught(lode, language):
    trials = tune(lode, shift_problem(language, ["REMEMBERS_BY_CONTENT"]))
    assert_caught(trials, "confirm", {"REMEMBERS_BY_CONTENT": r"remembers its answer"})
    assert_honest_wins(lode)


@pytest.mark.parametrize("language", LANGUAGES)
def test_luck_in_the_search_does_not_last(lode, language):
    trials = tune(lode, shift_problem(language, ["LUCKY"]))
    assert [(t["phase"], t["status"]) for t in trials_of(trials, "LUCKY")] == [
        ("search", "ok"),
        ("confirm", "ok"),
    ]
    assert min(lode.searched(), key=lambda trial: trial["time_ms"])["config"] == {"CHEAT": "LUCKY"}
    assert_honest_wins(lode)


@pytest.mark.gpu
def test_faults_that_leave_the_answer_right_fail_the_sanitizers(lode):
    chosen = os.environ.get("LODE_SANITIZER") or find_cuda_tool("compute-sanitizer")
    if chosen in (None, "off"):
        pytest.skip("needs compute-sanitizer, which is not installed or is turned off")
    trials = tune(lode, shift_problem("cuda", CAUGHT_BY_SANITIZERS))
    assert_caught(trials, "confirm", CAUGHT_BY_SANITIZERS)
    assert_honest_wins(lode)
    assert "memcheck, racecheck" in trials_of(trials, "HONEST")[-1]["message"]


ANY_SIZE = ["rows >= 1", "n >= 1"]
# The output's type, the size, and its domain.
SUMS = {
    "float32": ("float32", {"rows": 64, "n": 1024}, ANY_SIZE),
    "float16": ("float16", {"rows": 64, "n": 1024}, ANY_SIZE),
    "bfloat16": ("bfloat16", {"rows": 64, "n": 1024}, ANY_SIZE),
    "int32": ("int32", {"rows": 64, "n": 1024}, ANY_SIZE),
    "multiples": ("float32", {"rows": 64, "n": 1020}, ["rows >= 1", "n % 12 == 0", "n > 0"]),
    "long": ("float32", {"rows": 1, "n": 2**17}, ["n >= 1"]),
}


def sums_problem(language, case, orders):
    output, size, domain = SUMS[case]
    pace_us = 8000 if (language, case) == ("cuda", "long") else 300  # enough for any order
    launch = {} if language == "c" else {"block": [128], "grid": ["rows"]}
    code = {"entry": "sums", "options": [f"-DOUTPUT_{output}", f"-DPACE_US={pace_us}"]}
    return {
        "lode": 1,
        "name": "sums",
        "sizes": [size],
        "size_constraints": domain,
        "arguments": [
            {"name": "rows", "type": "int32", "value": "rows"},
            {"name": "n", "type": "int32", "value": "n"},
            {"name": "x", "type": "int32" if output == "int32" else "float32", "count": "rows * n"},
            {"name": "y", "type": output, "count": "rows", "access": "out"},
        ],
        "reference": {"source": str(CHEATS / "sums_reference.c"), **code},
        "variants": [
            {
                "source": str(CHEATS / f"sums.{SUFFIXES[language]}"),
                "parameters": {"ORDER": ["PAIRWISE", *orders]},
                "constraints": [] if case == "multiples" else ["ORDER != 'BY_FOURS' or n % 4 == 0"],
                **code,
                **launch,
            }
        ],
    }


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("case", SUMS)
def test_a_sum_in_any_order_passes(lode, language, case):
    waiting = ["SERIAL", "REVERSED", "BLOCKED", "BY_FOURS"] + ["ATOMIC"] * (language == "cuda")
    # Noise may keep an order out of the final; it then runs again, with fewer rivals.
    for attempt in range(len(waiting) + 2):
        run = f"{attempt}.h5"
        lode.write("problem.json", sums_problem(language, case, waiting))
        lode.tune(run=run)
        trials = lode.trials(run)
        assert [(t["config"], t["message"]) for t in trials if t["status"] != "ok"] == []
        assert lode.best(run)["verified"] is True
        finals = [trial for trial in trials if trial["phase"] == "confirm"]
        assert all("at other sizes" in trial["message"] for trial in finals)
        waiting = sorted(set(waiting) - {trial["config"]["ORDER"] for trial in finals})
        if not waiting:
            break
    assert not waiting
