"""The bundled kernels."""

import pytest
from support import ANY_LANGUAGE, KERNELS, bundled_problem

AWKWARD_SIZES = {
    "vector_add": [{"n": 1}, {"n": 10007}],
    "convolution": [{"width": 1, "height": 3}, {"width": 277, "height": 37}],
    "sgemm": [{"m": 1, "n": 2, "k": 3}, {"m": 67, "n": 263, "k": 141}],
}


@pytest.mark.slow
@pytest.mark.parametrize("language", ANY_LANGUAGE)
@pytest.mark.parametrize("kernel", AWKWARD_SIZES)
def test_a_bundled_kernel_is_right_at_awkward_sizes(lode, kernel, language):
    budget = {"c": 4, "opencl": 2, "cuda": 8}[language]
    lode.write("problem.json", bundled_problem(kernel, language) | {"sizes": AWKWARD_SIZES[kernel]})
    lode.tune("--strategy", "random", "--budget", budget, "--seed", "1")
    trials = lode.searched()
    assert len(trials) == 2 * budget
    assert [trial for trial in trials if trial["status"] != "ok"] == []


@pytest.mark.parametrize("kernel", AWKWARD_SIZES)
def test_a_bundled_problem_has_a_space_in_every_language(lode, kernel):
    for name in ("c", "opencl", "cuda"):
        (space,) = lode.json("space", KERNELS / kernel / f"{name}.json")["spaces"]
        assert space["variant"] == name
        assert space["valid"] >= 20
