"""One run file, and a problem that changes between jobs."""

import pytest
from support import RUN, affine_problem, affine_source


def kernel(rounds=100000):
    """A lower P is quicker."""
    return affine_source(prologue=f"for (volatile int i = 0; i < P * P * {rounds}; i++);")


def problem(values=(3, 2, 1), sizes=(1009,), **variant):
    sizes = [{"n": n} for n in sizes]
    return affine_problem(**{"parameters": {"P": list(values)}} | variant) | {"sizes": sizes}


def tune(lode, edition, *options, source=None, reference=None, **keywords):
    lode.write_problem(edition, source or kernel(), reference)
    return lode.tune(*options, **keywords)


def winners(lode, run=RUN):
    return {best["size"]["n"]: best["config"]["P"] for best in lode.json("best", run)["best"]}


def test_an_edit_outdates_the_sizes_that_were_not_tuned_again(lode):
    tune(lode, problem())
    tune(lode, problem(sizes=[64]))
    assert winners(lode) == {1009: 1, 64: 1}
    assert "left out until" in tune(lode, problem(sizes=[32]), source=kernel(90000)).stdout
    assert winners(lode) == {32: 1}
    assert "stale" in lode("export", RUN, "-f", "source", "--size", "n=64", status=3).stderr
    tune(lode, problem())
    assert winners(lode) == {1009: 1, 64: 1}


@pytest.mark.parametrize("change", ["reference", "domain", "parameter"])
def test_so_does_any_other_change_to_what_a_result_means(lode, change):
    tune(lode, problem([1]))
    edition = {
        "domain": problem([1], [64]) | {"size_constraints": ["n < 100"]},
        "parameter": problem(sizes=[64], parameters={"P": [1], "Q": [1]}),
    }.get(change, problem([1], [64]))
    reference = affine_source(prologue="") if change == "reference" else None
    tune(lode, edition, reference=reference)
    assert winners(lode) == {64: 1}


def test_a_constraint_holds_everywhere_and_a_range_where_it_was_used(lode):
    tune(lode, problem(sizes=[1009, 64]))
    tune(lode, problem([3, 2], [64]))
    assert winners(lode) == {1009: 1, 64: 2}
    tune(lode, problem(sizes=[64], constraints=["P > 2"]))
    assert winners(lode) == {1009: 3, 64: 3}
    assert "_p_P 1" not in lode("export", RUN, "-f", "header", "--unverified").stdout
    assert [c["portfolios"][0]["configs"] for c in lode.json("compare", RUN)["comparisons"]] == [
        [{"P": 3}]
    ] * 2


def test_merging_in_either_order_keeps_the_later_constraints(lode):
    tune(lode, problem(), run="old.h5")
    tune(lode, problem(constraints=["P > 1"]), run="new.h5")
    for name, order in [("a.h5", ["old.h5", "new.h5"]), ("b.h5", ["new.h5", "old.h5"])]:
        lode("import", *order, "-o", name)
        assert winners(lode, name) == {1009: 2}


def test_a_spent_budget_leaves_no_ruled_out_winner(lode):
    tune(lode, problem(), "--budget", 3)
    assert "--budget" in tune(lode, problem([5, 4]), "--budget", 3, status=3).stderr
    lode("export", RUN, "-f", "source", status=3)


def test_work_that_is_declared_later_gives_rates(lode):
    tune(lode, problem([1]))
    assert "0 trials" in tune(lode, problem([1]) | {"work": {"flops": "2 * n"}}).stderr
    assert lode.best()["gflop_per_s"] > 0


def test_a_models_variant_follows_the_problem(lode):
    def optimize(edition, source):
        lode.write_problem(edition, source)
        options = ["--allow-host-code", "--profile", "off", "--steps", 1, "--llm-command", model]
        lode("optimize", "problem.json", "-o", RUN, *options)
        found = lode.json("best", RUN)["best"]
        return {
            (best["variant"] != "plain", best["config"]["P"], best["verified"]) for best in found
        }

    lode.write("reply", f"```c\n{kernel(3000)}\n```\n")
    model = "if mkdir answered 2>/dev/null; then cat reply; else echo NOT APPLICABLE; fi"
    assert optimize(problem(sizes=[1009, 64]), kernel()) == {(True, 1, True)}
    assert optimize(problem([3, 2], [1009, 64]), kernel()) == {(True, 2, True)}
    assert optimize(problem(sizes=[1009, 64], constraints=["P > 2"]), kernel()) == {(True, 3, True)}
    assert optimize(problem(sizes=[64, 1009]), kernel()) == {(True, 1, True)}
    name = lode.json("best", RUN)["best"][0]["variant"]
    assert optimize(problem(sizes=[64, 1009]), kernel(90000)) == {(False, 1, True)}
    assert name not in lode("export", RUN, "-f", "header").stdout


@pytest.mark.parametrize("moved", ["b/problem.json", "a/renamed.json"])
def test_an_edit_counts_after_the_problem_has_moved(lode, moved):
    def write(path, edition, source):
        lode.write(path, edition)
        lode.write(f"{path[0]}/kernel.c", source)
        lode.write(f"{path[0]}/reference.c", affine_source(prologue=""))
        lode.tune(problem=path)

    write("a/problem.json", problem([1], [1009, 64]), kernel(10))
    write(moved, problem([1], [64]), kernel(10))
    assert winners(lode) == {1009: 1, 64: 1}
    write(moved, problem([1], [64]), kernel(20))
    assert winners(lode) == {64: 1}


def test_a_renamed_variant_keeps_its_results(lode):
    tune(lode, problem([1], [1009, 64]))
    before = [trial["trial"] for trial in lode.searched()]
    assert "0 trials" in tune(lode, problem([1], [64], name="renamed")).stderr
    assert [trial["trial"] for trial in lode.searched()] == before
    found = lode.json("best", RUN)["best"]
    assert [(best["variant"], best["verified"]) for best in found] == [("renamed", True)] * 2
    lode("export", RUN, "-f", "source", "--size", "n=1009")


def test_a_models_winner_outlasts_tune_and_a_rename(lode):
    lode.write("reply", f"```c\n{kernel(1)}\n```\n")
    options = ["--allow-host-code", "--profile", "off", "--steps", 1, "--llm-command", "cat reply"]
    lode.write_problem(problem([2]), kernel())
    lode("optimize", "problem.json", "-o", RUN, *options)
    written = lode.best()["variant"]
    assert written != "plain"
    tune(lode, problem([2, 3]))
    assert (lode.best()["variant"], lode.best()["verified"]) == (written, True)
    lode.write_problem(problem([2, 3], name="renamed"), kernel())
    lode("optimize", "problem.json", "-o", RUN, *options)
    assert (lode.best()["variant"], lode.best()["verified"]) == (written, True)
    assert [reply["parent"] for reply in lode.replies()] == ["renamed"]


@pytest.mark.parametrize("change", ["source", "moved source", "range", "second variant"])
def test_merging_an_older_run_changes_no_verdict(lode, change):
    old, new, source = problem([2, 1]), problem([2, 1]), kernel()
    if change == "range":
        new = problem([2])
    elif change == "second variant":
        old["variants"].append(old["variants"][0] | {"name": "other", "options": ["-DOTHER"]})
    else:
        source = kernel(200000)
    tune(lode, old, run="old.h5")
    lode.write_problem(new, source)
    if change == "moved source":
        for name in ("problem.json", "kernel.c", "reference.c"):
            lode.write(f"moved/{name}", (lode.folder / name).read_text())
    lode.tune(problem="moved/problem.json" if change == "moved source" else "problem.json")
    before = lode.best()
    lode("import", "old.h5", "-o", RUN)
    assert [lode.best()[key] for key in ("trial", "verified")] == [before["trial"], True]


def flaky_kernel(lode, call):
    """Gives a kernel that is wrong while the returned file exists: at once, or in the battery."""
    switch = lode.folder / "is wrong"
    fault = f'if (P == 0 && {call} && access("{switch}", F_OK) == 0) return;'
    slow = "for (volatile int i = 0; i < P * 100000; i++);"
    return switch, affine_source(preamble="#include <unistd.h>", prologue=f"{fault} {slow}")


@pytest.mark.parametrize("call", ["1", "n != 1009"], ids=["search", "battery"])
@pytest.mark.parametrize("bad_first", [True, False], ids=["earlier", "later"])
def test_a_wrong_result_stands_in_any_merge(lode, call, bad_first):
    switch, source = flaky_kernel(lode, call)
    for run in ("bad.h5", "good.h5")[:: 1 if bad_first else -1]:
        switch.touch() if run == "bad.h5" else switch.unlink(missing_ok=True)
        tune(lode, problem([1, 0]), source=source, run=run)
    switch.unlink(missing_ok=True)
    assert lode.best("good.h5")["config"] == {"P": 0}
    for merged, runs in {"a.h5": ("bad.h5", "good.h5"), "b.h5": ("good.h5", "bad.h5")}.items():
        lode("import", *runs, "-o", merged)
        trials = lode.trials(merged)
        assert len({trial["trial"] for trial in trials}) == len(trials)
        lode("import", *runs, merged, "-o", merged)
        assert lode.trials(merged) == trials
        assert lode.best(merged)["config"] == {"P": 1}
        passed = next(t for t in trials if t["config"] == {"P": 0} and t["status"] == "ok")
        exported = lode("export", merged, "--format", "source", "--trial", passed["trial"])
        assert "NOT VERIFIED" in exported.stdout
        lode.tune(run=merged)
        assert (lode.best(merged)["config"], lode.best(merged)["verified"]) == ({"P": 1}, True)


def test_a_wrong_result_stands_until_the_code_or_its_check_changes(lode):
    switch, source = flaky_kernel(lode, "1")
    switch.touch()
    tune(lode, problem([1, 0]), "--cache-policy", "warm", source=source)
    switch.unlink()
    lode.tune("--cache-policy", "cold")
    assert [best["config"] for best in lode.json("best", RUN)["best"]] == [{"P": 1}] * 2
    tune(lode, problem([1, 0]), source=source + "/* mended */")
    assert lode.best()["config"] == {"P": 0}
