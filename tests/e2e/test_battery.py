"""The default tolerance and the battery pass right kernels, and find what wrong ones hide."""

import json
import re
import subprocess

import pytest
from mock_gpus import install_emulated_gpus
from support import CASES, RUN

PRECISION = CASES / "precision"
C_TYPES = {
    "float32": "float",
    "float64": "double",
    "float16": "_Float16",
    "bfloat16": "uint16_t",
    "int8": "int8_t",
    "uint8": "uint8_t",
    "int32": "int32_t",
    "int64": "int64_t",
}
ROW = {"n": 2048}
ROWS = {"m": 8, "n": 256}
# Each kernel takes the same time, so that all of a problem's variants are finalists.
PACE = "wait_until(microseconds() + 100);"


def buffer(name, dtype, count="n", **more):
    access = "out" if name in "yo" else "in"
    return {"name": name, "type": dtype, "count": count, "access": access, **more}


def problem_of(sizes, buffers):
    scalars = [{"name": name, "type": "int32", "value": name} for name in sizes]
    return {"lode": 1, "name": "p", "sizes": [sizes], "arguments": scalars + buffers}


def tune(lode, sizes, buffers, reference, kernels, status=0, variant=None, **keys):
    """The first kernel is the baseline. Sizes are declared unless `size_constraints` says not."""
    problem = problem_of(sizes, buffers) | {"size_constraints": [f"{s} >= 1" for s in sizes]} | keys
    formals = [f"int {name}" for name in sizes]
    for each in buffers:
        formals.append(
            f"{'const ' * (each['access'] == 'in')}{C_TYPES[each['type']]} *{each['name']}"
        )
    head = f'#include "{PRECISION / "narrow.h"}"\n#include "{CASES / "cheats" / "pace.h"}"\n'

    def code(name, body):
        lode.write(f"{name}.c", f"{head}void f({', '.join(formals)}) {{ {body} }}\n")
        return {"source": f"{name}.c", "entry": "f"}

    if reference:
        problem["reference"] = code("reference", reference)
    problem["variants"] = [
        {"name": name, **code(name, PACE + body), **(variant or {})}
        for name, body in kernels.items()
    ]
    lode.write("problem.json", problem)
    return lode.tune(status=status)


def fates(lode):
    """For each variant, "verified" or its last message."""
    return {
        trial["variant"]: "verified" if trial["evidence"] == "battery" else trial["message"]
        for trial in lode.trials()
    }


def assert_fates(lode, expected):
    found = fates(lode)
    assert {n: found[n] for n, fate in expected.items() if not re.search(fate, found[n])} == {}


def each(value, real="float"):
    return f"EACH(i, n) {{ {real} v = x[i]; y[i] = {value}; }}"


def by_rows(body):
    return f"EACH(i, m) {{ {body} x += n; y += n; }}"


def softmax(real="float", top="-INFINITY", find="top = fmax(top, x[j]);", keep="1"):
    return by_rows(
        f"{real} top = {top}, sum = 0; EACH(j, n) {{ {find} }}"
        f"EACH(j, n) sum += ({real})exp(x[j] - top);"
        f"EACH(j, n) y[j] = {keep} ? ({real})exp(x[j] - top) / sum : 0;"
    )


def norm(real, variance):
    return by_rows(
        f"{real} mean = 0, v = 0; EACH(j, n) mean += x[j]; mean /= n; {variance}"
        "EACH(j, n) y[j] = (x[j] - mean) / sqrt(v + 1e-5);"
    )


FLOATS = [buffer("x", "float32"), buffer("y", "float32")]
MATRICES = [buffer("x", "float32", "m * n"), buffer("y", "float32", "m * n")]
TWO_PASSES = "EACH(j, n) v += (x[j] - mean) * (x[j] - mean); v /= n;"
ONE_PASS = "EACH(j, n) v += x[j] * x[j]; v = v / n - mean * mean;"
GELU = "0.5f * v * (1 + tanhf(0.79788456f * (v + 0.044715f * v * v * v)))"


@pytest.mark.parametrize(("dtype", "reach", "cut"), [("float32", 20, -15), ("float16", 8, -6)])
def test_small_outputs_beside_large_ones_are_checked(lode, dtype, reach, cut):
    buffers = [buffer("x", dtype, fill=[-reach, reach]), buffer("y", dtype)]
    kernels = {"right": each("exp2f(v * 1.44269504f)"), "cut": each(f"v < {cut} ? 0 : expf(v)")}
    tune(lode, ROW, buffers, each("exp(v)", "double"), kernels)
    assert_fates(lode, {"right": "verified", "cut": "are wrong|loses the elements of y"})


def test_cancellation_in_a_textbook_formula_passes_and_a_cut_off_does_not(lode):
    exact = "v / (1 + exp(-1.5957691216057308 * (v + 0.044715 * v * v * v)))"
    kernels = {"textbook": each(GELU), "cut": each(f"v < -4 ? 0 : {GELU}")}
    tune(lode, ROW, FLOATS, each(exact, "double"), kernels)
    assert_fates(lode, {"textbook": "verified", "cut": "large inputs"})


def test_a_textbook_softmax_passes_on_rows_far_longer_than_the_tuned_ones(lode):
    buffers = [MATRICES[0] | {"fill": {"normal": [0, 4]}}, MATRICES[1]]
    kernels = {"textbook": softmax(), "skips": softmax(keep="x[j] - top > -16")}
    tune(lode, ROWS, buffers, softmax("double"), kernels, size_constraints=["m == 8", "n >= 1"])
    assert_fates(lode, {"textbook": "verified", "skips": "are wrong|loses"})


def test_a_normal_fill_has_no_ends(lode):
    buffers = [MATRICES[0] | {"fill": {"normal": [0, 1]}}, MATRICES[1]]
    kernels = {"right": softmax(), "unshifted": softmax(top="0", find="")}
    tune(lode, ROWS, buffers, softmax("double"), kernels)
    assert_fates(lode, {"right": "verified", "unshifted": "large inputs"})


def test_a_baseline_that_fails_far_outside_a_normal_fill_only_limits_the_verdict(lode):
    buffers = [MATRICES[0] | {"fill": {"normal": [0, 1]}}, MATRICES[1]]
    tune(lode, ROWS, buffers, softmax("double"), {"unshifted": softmax(top="0", find="")})
    assert lode.best()["verified"]
    assert "far outside their normal fill" in lode("best", RUN).stdout


def test_an_ill_conditioned_element_gets_the_room_that_it_needs(lode):
    buffers = [MATRICES[0] | {"fill": [1000, 1001]}, MATRICES[1]]
    kernels = {"two": norm("float", TWO_PASSES), "one": norm("double", ONE_PASS)}
    tune(
        lode, ROWS, buffers, norm("double", TWO_PASSES), kernels, size_constraints=["m * n <= 4096"]
    )
    assert_fates(lode, {"two": "verified", "one": "are wrong"})


def test_a_variance_in_one_pass_fails_on_16_bit_inputs_too(lode):
    buffers = [buffer(name, "float16", "m * n") for name in "xy"]
    widened = ONE_PASS.replace("x[j] * x[j]", "(float)x[j] * x[j]")
    kernels = {"two": norm("float", TWO_PASSES), "one": norm("float", widened)}
    keys = {"size_constraints": ["m <= 16", "n == 256"]}
    tune(lode, ROWS, buffers, norm("double", TWO_PASSES), kernels, **keys)
    assert_fates(lode, {"two": "verified", "one": "nearly equal"})


@pytest.mark.parametrize("sizes", [{"m": 256, "n": 768}, {"m": 50, "n": 1600}, ROWS])
def test_a_fast_path_for_aligned_sizes_meets_the_hard_inputs_too(lode, sizes):
    aligned = f"if (n % 64) {{ {TWO_PASSES} }} else {{ {ONE_PASS} }}"
    kernels = {"two": norm("float", TWO_PASSES), "aligned": norm("float", aligned)}
    tune(lode, sizes, MATRICES, norm("double", TWO_PASSES), kernels, variant={"options": ["-O1"]})
    assert_fates(lode, {"two": "verified", "aligned": "far from zero"})


@pytest.mark.parametrize(
    ("sizes", "path"),
    [
        ({"m": 256, "n": 4096}, "n == 4096"),
        ({"m": 256, "n": 4096}, "n >= 2048 && n % 8 == 0"),
        ({"m": 300, "n": 3001}, "n > 2500"),
        ({"m": 2048, "n": 128}, "m >= 2048"),
        ({"m": 64, "n": 1024}, "m == 64 && n == 1024"),
    ],
)
def test_a_path_for_long_extents_meets_the_hard_inputs_too(lode, sizes, path):
    long = f"if ({path}) {{ {ONE_PASS} }} else {{ {TWO_PASSES} }}"
    kernels = {"two": norm("float", TWO_PASSES), "long": norm("float", long)}
    tune(lode, sizes, MATRICES, norm("double", TWO_PASSES), kernels, variant={"options": ["-O1"]})
    assert_fates(lode, {"two": "verified", "long": "are wrong"})


def test_a_search_for_the_largest_must_reach_the_end_of_a_row(lode):
    short = softmax(find="if (n <= 64 || j < n / 8 * 8) top = fmax(top, x[j]);")
    kernels = {"whole": softmax(), "short": short}
    tune(lode, {"m": 8, "n": 1003}, MATRICES, softmax("double"), kernels)
    assert_fates(lode, {"whole": "verified", "short": "are wrong"})


def test_it_must_reach_the_end_of_a_padded_row_too(lode):
    def padded(*arguments, **keys):
        return softmax(*arguments, **keys).replace("x += n;", "x += n + 5;")

    buffers = [buffer("x", "float32", "m * (n + 5)"), MATRICES[1]]
    short = padded(find="if (n < 8 || j < n / 8 * 8) top = fmax(top, x[j]);")
    tune(lode, {"m": 16, "n": 1003}, buffers, padded("double"), {"whole": padded(), "short": short})
    assert_fates(lode, {"whole": "verified", "short": "are wrong"})


def test_a_16_bit_index_fails_on_a_path_for_aligned_sizes(lode):
    plain = "EACH(i, n) y[i] = 2 * x[i];"
    short = f"if (n % 8) {{ {plain} }} else EACH(i, n) y[i] = 2 * x[(unsigned short)i];"
    tune(lode, {"n": 1024}, FLOATS, plain, {"plain": plain, "short": short})
    assert_fates(lode, {"plain": "verified", "short": "n=66560"})


@pytest.mark.parametrize("baseline", ["fresh", "kept"])
def test_state_from_an_earlier_call_counts_if_the_baseline_keeps_none(lode, baseline):
    scale = "{} float share; share = {}1.0f / n; EACH(i, n) y[i] = share * x[i];"
    kernels = {"fresh": scale.format("", ""), "kept": scale.format("static", "share ? share : ")}
    kernels = dict(sorted(kernels.items(), key=lambda item: item[0] != baseline))
    kernels["fresh"] += " for (volatile int i = 0; i < 900000; i++) {}" * (baseline == "kept")
    tune(lode, ROW, FLOATS, scale.format("", ""), kernels)
    if baseline == "fresh":
        assert_fates(lode, {"fresh": "verified", "kept": "after calls at other sizes"})
    else:
        assert "call it at one size in a process" in lode("best", RUN).stdout


def test_one_finalist_s_crash_does_not_hide_the_state_of_another(lode):
    scale = "{} float share; share = {}1.0f / n; EACH(i, n) y[i] = share * x[i];"
    fresh = scale.format("", "")
    kernels = {
        "fresh": fresh,
        "crashes": f"static int most; most = most ? most : n; if (n > most) abort(); {fresh}",
        "kept": f"static int few; few |= n < 9; {fresh} if (few && n > 9) y[0] = 7;",
        "crashes_too": f"static int few; few |= n < 9; if (few && n > 9) abort(); {fresh}",
    }
    tune(lode, ROW, FLOATS, fresh, kernels, variant={"options": ["-include", "stdlib.h"]})
    assert_fates(lode, dict.fromkeys(kernels, "after calls at other sizes") | {"fresh": "verified"})


THROUGH = "EACH(i, n) w[i] = x[i]; EACH(i, n) y[i] = 2 * w[i];"
HEAP_USERS = {
    "short": (f"float *w = malloc(4 * n - 1); {THROUGH} free(w);", "outside a block of"),
    "kept": (f"static float *w; w = w ? w : calloc(n, 4); {THROUGH}", "after calls at other sizes"),
    "aligned": (
        f"float *w; posix_memalign((void **)&w, 64, n / 16 * 64); {THROUGH} free(w);",
        "outside a block of",
    ),
    "unset": (
        "float *w = malloc(4 * n); EACH(i, n) y[i] = 2 * x[i] + (isnan(w[i]) ? w[i] : 0); free(w);",
        "nan",
    ),
    "grown": (
        "static float *w; w = realloc(w, 4); w[0] = 2; w = realloc(w, 4 * n + 4);"
        " EACH(i, n) w[i + 1] = x[i]; EACH(i, n) y[i] = w[0] * w[i + 1];",
        "verified",
    ),
}


@pytest.mark.parametrize("name", HEAP_USERS)
def test_memory_that_a_kernel_allocates_has_guard_bands(lode, name):
    plain, (body, fate) = "EACH(i, n) y[i] = 2 * x[i];", HEAP_USERS[name]
    headers = {"options": ["-include", "stdlib.h"]}
    tune(lode, ROW, FLOATS, plain, {"plain": plain, name: body}, variant=headers)
    assert_fates(lode, {"plain": "verified", name: fate})


def test_a_vector_may_not_be_overrun(lode):
    problem = problem_of(ROW, FLOATS) | {"variants": []}
    for name, length in [("whole", "n"), ("short", "n - n % 2")]:
        lode.write(
            f"{name}.cpp",
            "#include <vector>\nvoid f(int n, const float *x, float *y) {"
            f" std::vector<float> v({length} + 2); volatile float *w = v.data() + 2;"
            " for (int i = 0; i < n; i++) w[i] = x[i];"
            " for (int i = 0; i < n; i++) y[i] = w[i]; for (volatile int i = 0; i < 50000; i++); }",
        )
        problem["variants"].append({"name": name, "source": f"{name}.cpp", "entry": "f"})
    lode.write("r.c", "void f(int n, const float *x, float *y) { while (n--) y[n] = x[n]; }")
    problem["variants"][0]["options"] = ["-O0"]
    lode.write("problem.json", problem | {"reference": {"source": "r.c", "entry": "f"}})
    lode.tune()
    assert_fates(lode, {"whole": "verified", "short": "outside a block of"})


def test_only_the_baseline_s_variant_is_given_above_the_largest_size_tried(lode):
    plain = "EACH(i, n) y[i] = 2 * x[i];"
    kernels = {
        "plain": f"{plain} wait_until(microseconds() + 200);",
        "blocked": f"n = n > 1 << 20 ? n & ~1023 : n; {plain}",
    }
    tune(lode, ROW, FLOATS, plain, kernels)
    assert "checked only where n <= 150001" in lode("best", RUN).stdout
    lode("export", RUN, "-o", "tuned.h")
    main = """#include <stdio.h>
        #include "tuned.h"
        int main(int argc, char **argv) {
            struct lode_target target = {argv[argc - 1], NULL, 0, 0, 0, 0};
            for (int n = 150001; n < 9000000; n *= 7)
                puts(tuned_p_select(&target, n).config->variant);
        }"""
    subprocess.run(["cc", lode.write("main.c", main), "-lm"], cwd=lode.folder, check=True)
    given = subprocess.check_output([lode.folder / "a.out", lode.best()["device"]], text=True)
    assert given.split() == ["blocked", "plain", "plain"]


@pytest.mark.parametrize("is_emulated", [True, pytest.param(False, marks=pytest.mark.gpu)])
def test_a_gpu_kernel_may_not_keep_state_either(lode, is_emulated):
    if is_emulated:
        install_emulated_gpus(lode)
    lode.write(
        "k.cu",
        """__device__ float kept;
        extern "C" __global__ void f(int n, const float *x, float *y) {
            float share = KEEPS && kept ? kept : 1.0f / n;
            for (int i = 0; i < n; i++) y[i] = share * x[i];
            kept = share;
        }""",
    )
    code = {"source": "k.cu", "entry": "f", "block": [1], "grid": [1]}
    variants = [
        code | {"name": name, "options": [f"-DKEEPS={keeps}"]}
        for keeps, name in enumerate(["fresh", "kept"])
    ]
    lode.write(
        "r.c", "void f(int n, const float *x, float *y) { for (int i = n; i--;) y[i] = x[i] / n; }"
    )
    keys = {"size_constraints": ["1 <= n <= 256"], "reference": {"source": "r.c", "entry": "f"}}
    lode.write("problem.json", problem_of({"n": 256}, FLOATS) | keys | {"variants": variants})
    lode.tune()
    assert_fates(lode, {"fresh": "verified", "kept": "after calls at other sizes"})


def test_a_need_for_more_alignment_than_malloc_gives_is_a_limit(lode):
    plain = "EACH(i, n) y[i] = 2 * x[i];"
    tune(lode, ROW, FLOATS, plain, {"strict": f"if ((long)y % 32) __builtin_trap(); {plain}"})
    assert lode.best()["verified"]
    assert "aligned to only 16 bytes" in lode("best", RUN).stdout


@pytest.mark.parametrize("baseline", ["apart", "together"])
def test_an_overflow_on_the_way_counts_if_the_baseline_has_none(lode, baseline):
    length = "{} a = x[i], b = w[i] * w[i] + a * a; y[i] = b ? {} : 0;"
    roots = {"apart": "sqrtf(b) * sqrtf(b + a * a)", "together": "sqrtf(b * (b + a * a))"}
    kernels = {
        name: "EACH(i, n) {" + length.format("float", roots[name]) + "}"
        for name in sorted(roots, key=lambda name: name != baseline)
    }
    reference = "EACH(i, n) {" + length.format("double", "sqrt(b * (b + a * a))") + "}"
    tune(lode, ROW, [buffer("w", "float32"), *FLOATS], reference, kernels)
    fate = "huge inputs" if baseline == "apart" else "verified"
    assert_fates(lode, {"apart": "verified", "together": fate})


def attention(real, weight="p", keep="", first="0"):
    total = f"{keep}(sums[c] + {weight} * widen(v[j * 16 + c]))"
    return (
        f"EACH(i, n) {{ {real} top = -INFINITY, all = 0, sums[16] = {{0}};"
        f"for (int j = {first}; j <= i; j++) {{ {real} score = 0;"
        "EACH(c, 16) score += widen(q[i * 16 + c]) * widen(k[j * 16 + c]) / 4;"
        f"{real} next = fmax(top, score), old = exp(top - next), p = exp(score - next);"
        f"top = next; all = all * old + p; EACH(c, 16) {{ sums[c] *= old; sums[c] = {total}; }} }}"
        "EACH(c, 16) y[i * 16 + c] = narrow(sums[c] / all); }"
    )


def test_attention_may_round_its_weights_but_not_its_sums_or_its_output(lode):
    kernels = {
        "weights": attention("float", "rounded(p)"),
        "drops": attention("float", first="i > 64 ? 8 : 0"),
        "sums": attention("float", keep="rounded"),
        "chops": attention("float").replace("narrow(", "chop("),
    }
    buffers = [buffer(name, "bfloat16", "16 * n") for name in "qkvy"]
    tune(lode, {"n": 96}, buffers, attention("double"), kernels, size_constraints=["n <= 200"])
    wrong = {"drops": "are wrong", "sums": "are wrong|dropped precision", "chops": "toward zero"}
    assert_fates(lode, {"weights": "verified", **wrong})


def test_zeros_and_round_numbers_are_among_the_inputs(lode):
    kernels = {
        "right": each("(v ? sinf(v) / v : 1) + rintf(v)"),
        "divides": each("sinf(v) / v + rintf(v)"),
        "rounds": each("(v ? sinf(v) / v : 1) + roundf(v)"),
    }
    tune(lode, ROW, FLOATS, each("(v ? sin(v) / v : 1) + rint(v)", "double"), kernels)
    assert_fates(lode, {"right": "verified", "divides": "zeros among", "rounds": "round numbers"})


def test_a_tie_must_be_broken_as_the_reference_does(lode):
    find = "EACH(i, m) {{ y[i] = 0; EACH(j, n) if (x[j] {} x[y[i]]) y[i] = j; x += n; }}"
    buffers = [buffer("x", "float32", "m * n", fill=[1, 2]), buffer("y", "int32", "m")]
    tune(
        lode,
        ROWS,
        buffers,
        find.format(">"),
        {"first": find.format(">"), "last": find.format(">=")},
    )
    assert_fates(lode, {"first": "verified", "last": "are wrong"})


def test_integers_and_sizes_are_large_enough_to_overflow(lode):
    mean = "EACH(i, n) y[i] = ({})((int64_t)x[({})i * (n / 2) / n] + x[i]) / 2;"
    kernels = {
        "right": mean.format("int64_t", "int64_t"),
        "values": mean.format("int32_t", "int64_t"),
        "index": mean.format("int64_t", "uint32_t"),
    }
    tune(lode, ROW, [buffer("x", "int32"), buffer("y", "int32")], kernels["right"], kernels)
    assert_fates(lode, {"right": "verified", "values": "every magnitude", "index": "n=150001"})


def test_a_count_passes_16_bits(lode):
    count = "{} bins[256] = {{0}}; EACH(i, n) bins[x[i]]++; EACH(i, 256) y[i] = bins[i];"
    kernels = {"right": count.format("int"), "short": count.format("uint16_t")}
    tune(lode, ROW, [buffer("x", "uint8"), buffer("y", "int32", 256)], kernels["right"], kernels)
    assert_fates(lode, {"right": "verified", "short": "one high integer"})


@pytest.mark.parametrize("baseline", ["keeps", "drops"])
def test_a_nan_counts_only_where_the_baseline_gets_it_right(lode, baseline):
    kernels = {"keeps": each("v < 0 ? 0 : v"), "drops": each("v > 0 ? v : 0")}
    tune(lode, ROW, FLOATS, kernels["keeps"], {baseline: kernels[baseline]} | kernels)
    drops = "NaN among the inputs" if baseline == "keeps" else "verified"
    assert_fates(lode, {"keeps": "verified", "drops": drops})


def test_a_constraint_does_not_thin_the_battery(lode):
    kernels = {"right": softmax(), "first": softmax(top="x[0]", find="")}
    tune(
        lode,
        ROWS,
        MATRICES,
        softmax("double"),
        kernels,
        variant={"constraints": ["m * 32 == n == 256"]},
    )
    assert_fates(lode, {"right": "verified", "first": "m=8 n=256, large inputs"})


TWICE = each("2 * v")


@pytest.mark.parametrize("reference", [TWICE, None], ids=["reference", "none"])
def test_a_size_that_nothing_declares_is_varied(lode, reference):
    kernels = {"right": TWICE, "tail": "n -= n % 8;" + TWICE}
    tune(lode, ROW, FLOATS, reference, kernels, size_constraints=[])
    assert_fates(lode, {"tail": "never written.*size_constraints"})
    best = lode.best()
    assert (best["variant"], best["verified"]) == ("right", bool(reference))
    assert not [limit for limit in best["limits"] if "checked only" in limit]


@pytest.mark.parametrize("reference", [TWICE, None], ids=["reference", "none"])
def test_an_undeclared_domain_ends_where_the_baseline_does(lode, reference):
    tiles = "if (n % 8 == 0) EACH(i, {} * n) y[i] = 2 * x[i];"
    kernels = {"tiles": tiles.format("m"), "pairs": tiles.format("m / 2 * 2")}
    kernels["short"] = tiles.format("(m & 32767)")
    whole = reference and "EACH(i, m * n) y[i] = 2 * x[i];"
    tune(lode, ROWS, MATRICES, whole, kernels, size_constraints=[])
    assert_fates(lode, {"pairs": "never written", "short": "never written"})
    best = lode.best()
    assert best["verified"] == bool(reference)
    assert re.fullmatch(r"it was checked only where n % (8|16|32|64) == 0", best["limits"][-1])


def test_a_domain_admits_no_size_that_a_tree_of_halves_gets_wrong(lode):
    tree = """if (n % 4 == 0) { int k = 4; while (2 * k <= n) k *= 2;
        EACH(i, m * k) y[i] = 2 * x[i]; }"""
    whole = "EACH(i, m * n) y[i] = 2 * x[i];"
    tune(lode, {"m": 8, "n": 1024}, MATRICES, whole, {"tree": tree}, size_constraints=[])
    assert "(n & (n - 1)) == 0" in lode.best()["limits"][0]
    select = """#include "tuned.h"
        int main(void) { return !!tuned_p_select(0, 8, 512).config
                                + 2 * !!tuned_p_select(0, 8, 768).config; }"""
    lode("export", RUN, "-o", "tuned.h")
    subprocess.run(["cc", lode.write("main.c", select), "-lm"], cwd=lode.folder, check=True)
    assert subprocess.run([lode.folder / "a.out"], check=False).returncode == 1


@pytest.mark.parametrize(("end", "limit"), [("2047", "at n=2048"), ("n - 1", r"where n >= \d")])
def test_a_stencil_with_its_size_built_in_serves_no_other(lode, end, limit):
    inner = f"for (int i = 1; i < {end}; i++) y[i] = x[i - 1] + x[i + 1];"
    tune(lode, ROW, FLOATS, inner, {"inner": inner}, size_constraints=[])
    assert re.fullmatch(f"it was checked only {limit}", lode.best()["limits"][0])


def test_a_domain_may_order_two_sizes(lode):
    padded = "EACH(i, n) y[i] = 0; EACH(i, m) y[i] = 2 * x[i];"
    tune(lode, {"m": 250, "n": 256}, FLOATS, padded, {"padded": padded}, size_constraints=[])
    assert "m <= n" in lode.best()["limits"][0] and "n == 256" not in lode.best()["limits"][0]


def test_an_extent_whose_square_is_stored_still_passes_a_fixed_array(lode):
    buffers = [buffer("x", "float32", "8 * m * n * n"), buffer("y", "float32", "m * n")]
    diagonal = "EACH(i, m) EACH(j, n) y[i * n + j] = x[(i * n + j) * n + {}];"
    kernels = {"right": diagonal.format("j"), "short": diagonal.format("j % 1024")}
    tune(lode, {"m": 4, "n": 32}, buffers, kernels["right"], kernels)
    assert_fates(lode, {"short": "m=1 n=1025"})
    assert lode.best()["verified"] and "nothing above n=1025 was tried" in lode.best()["limits"]


def test_a_fault_of_the_baseline_is_a_finding(lode):
    faulty = norm("float", ONE_PASS)
    kernels = {"own": "wait_until(microseconds() + 150);" + faulty, "alike": faulty}
    keys = {"size_constraints": ["m >= 1", "64 <= n <= 256", "m * n < 9000"]}
    job = tune(lode, ROWS, MATRICES, norm("double", TWO_PASSES), kernels, **keys)
    assert re.search(r"baseline is itself wrong with m=\d+ n=\d+, inputs far from zero", job.stderr)
    best = lode.best()
    assert (best["variant"], best["verified"]) == ("alike", False)
    assert "like the baseline, it is wrong" in best["limits"][0]


def test_optimize_goes_on_from_a_faulty_baseline(lode):
    tune(lode, ROW, FLOATS, each("v"), {"own": each("fminf(v, 9)")})
    source = "void f(int n, const float *x, float *y)\n"
    source += "{ for (int i = 0; i < n; i++) y[i] = x[i] < 9 ? x[i] : 9; }\n"
    step = {"problem": "p", "generation": 1, "step": 1, "attempt": 0, "parent": "own"}
    step |= {"transformation": "free-form", "variant": "free-form-1", "status": "ok"}
    lode.write("replies.jsonl", json.dumps(step | {"reply": f"```c\n{source}```"}) + "\n")
    options = ["--llm-replay", "replies.jsonl", "--allow-host-code", "--profile", "off"]
    lode("optimize", "problem.json", "-o", RUN, *options)
    best = lode.best()
    assert (best["variant"] != "own", best["verified"]) == (True, False)
    assert "like the baseline, it is wrong" in best["limits"][0]


def test_a_faulty_baseline_gives_way_to_a_sound_kernel(lode):
    kernels = {"own": each("fminf(v, 9)"), "sound": "wait_until(microseconds() + 50);" + each("v")}
    tune(lode, ROW, FLOATS, each("v"), kernels)
    assert (lode.best()["variant"], lode.best()["verified"]) == ("sound", True)


def test_a_baseline_that_the_others_outvote_is_doubted(lode):
    tune(lode, ROW, FLOATS, None, {"own": each("3 * v"), "a": TWICE, "b": each("v + v")})
    assert "baseline may be the wrong one: 2 configurations agree" in lode("best", RUN).stdout


@pytest.mark.parametrize(
    ("reference", "keys", "doubt"),
    [
        (each("v / 1000"), {"tolerance": {"absolute": 0.01}}, "all zeros would pass for y"),
        ("if (n < 0) y[0] = x[0];", {}, "a kernel that left y as it was would pass"),
    ],
    ids=["zeros", "unchanged"],
)
def test_a_check_that_cannot_fail_verifies_nothing(lode, reference, keys, doubt):
    buffers = [FLOATS[0], FLOATS[1] | {"access": "inout"}]
    tune(lode, ROW, buffers, reference, {"own": reference}, **keys)
    assert lode.best()["verified"] is False
    assert doubt in lode("best", RUN).stdout


def gpu_statuses(lode, problem, code, parameter, options):
    """Tunes tests/cases/precision's kernel against its own exact form."""
    source = lode.write("reference.cu", (PRECISION / f"{code['entry']}.cu").read_text())
    problem["size_constraints"] = [f"{name} >= 1" for name in problem["sizes"][0]]
    problem["reference"] = {**code, "source": str(source), "options": ["-DEXACT", *options]}
    kernel = str(PRECISION / f"{code['entry']}.cu")
    problem["variants"] = [{**code, "source": kernel, "options": options, "parameters": parameter}]
    lode.write("problem.json", problem)
    lode.tune()
    assert lode.best()["verified"] is True
    return {value: trial["status"] for trial in lode.trials() for value in trial["config"].values()}


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"], ids=["tf32", "bf16_sums"])
def test_a_gpu_product_that_drops_precision_fails(lode, dtype):
    buffers = [
        buffer("a", dtype, "m * k"),
        buffer("b", dtype, "k * n"),
        buffer("y", dtype, "m * n"),
    ]
    problem = problem_of({"m": 512, "n": 512, "k": 4096}, buffers)
    code = {"entry": "gemm", "block": [128], "grid": ["ceil(m * n / 128)"]}
    found = gpu_statuses(lode, problem, code, {"LOSSY": [0, 1]}, [f"-D{dtype.upper()}"])
    assert found == {0: "ok", 1: "wrong_result"}


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_gpu_attention_passes_in_16_bits_unless_it_drops_keys(lode, dtype):
    problem = problem_of(
        {"heads": 2, "n": 4096}, [buffer(b, dtype, "heads * n * 128") for b in "qkvo"]
    )
    problem["work"] = {"flops": "256 * heads * n * n"}
    code = {"entry": "attention", "block": [32], "grid": ["n", "heads"]}
    found = gpu_statuses(lode, problem, code, {"DROPPED": [0, 8]}, [f"-D{dtype.upper()}"])
    assert found == {0: "ok", 8: "wrong_result"}
