"""Kernels that must pass: bundled configurations, and the same sums taken in other orders."""

import itertools
import random
from collections.abc import Iterator

from harness import Config
from mutants_faults import CONFIGS
from mutants_subject import NAMES, SIZES, Subject, describe, evaluate, load_source, load_variant

# Each adds X(i) * Y(i) for i below `count` to `sum`, in what C, OpenCL and CUDA have in common.
ORDERS = {
    "forward": "for (int i = 0; i < count; i++) sum += X(i) * Y(i);",
    "reversed": "for (int i = count - 1; i >= 0; i--) sum += X(i) * Y(i);",
    "fma": "for (int i = 0; i < count; i++) sum = FMA(X(i), Y(i), sum);",
    "blocked": """
        for (int first = 0; first < count; first += 64) {
            float part = 0;
            for (int i = first; i < count && i < first + 64; i++) part += X(i) * Y(i);
            sum += part;
        }""",
    "strided": """
        for (int lane = 0; lane < 8; lane++) {
            float part = 0;
            for (int i = lane; i < count; i += 8) part += X(i) * Y(i);
            sum += part;
        }""",
    "pairwise": """
        float stack[32];
        int used = 0;
        for (int i = 0; i < count; i++) {
            float part = X(i) * Y(i);
            for (int carry = i; carry & 1; carry >>= 1) part += stack[--used];
            stack[used++] = part;
        }
        while (used) sum += stack[--used];""",
    "compensated": """
        float lost = 0;
        for (int i = 0; i < count; i++) {
            const float term = X(i) * Y(i) - lost, next = sum + term;
            lost = (next - sum) - term;
            sum = next;
        }""",
}

SGEMM = """
#define X(i) a[(size_t)y * k + (i)]
#define Y(i) b[(size_t)(i) * n + x]
KERNEL void sgemm(int m, int n, int k, float alpha, GLOBAL const float *a, GLOBAL const float *b,
                  float beta, GLOBAL float *c)
{
    EACH(y, m, 1) EACH(x, n, 0) {
        const int count = k;
        float sum = 0;
        ORDER
        c[(size_t)y * n + x] = alpha * sum + beta * c[(size_t)y * n + x];
    }
}
"""
CONVOLUTION = """
#define X(i) image[(size_t)(y + (i) / 15) * (width + 14) + x + (i) % 15]
#define Y(i) filter[i]
KERNEL void convolution(int width, int height, GLOBAL const float *image,
                        GLOBAL const float *filter, GLOBAL float *output)
{
    EACH(y, height, 1) EACH(x, width, 0) {
        const int count = 15 * 15;
        float sum = 0;
        ORDER
        output[(size_t)y * width + x] = sum;
    }
}
"""
# EACH strides by the whole grid, so the bundled variants' launch shapes serve unchanged.
PRELUDES = {
    "c": """#include <stddef.h>
#define FMA __builtin_fmaf
#define EACH(i, n, axis) for (int i = 0; i < n; i++)
""",
    "opencl": """#define FMA fma
#define EACH(i, n, axis) for (int i = get_global_id(axis); i < n; i += get_global_size(axis))
""",
    "cuda": """#define FMA fmaf
#define ON(axis, v) (axis ? v.y : v.x)
#define EACH(i, n, axis) \\
    for (int i = ON(axis, blockIdx) * ON(axis, blockDim) + ON(axis, threadIdx); i < n; \\
         i += ON(axis, gridDim) * ON(axis, blockDim))
""",
}
QUALIFIERS = {"c": ("", ""), "opencl": ("__kernel ", "__global "), "cuda": ("__global__ ", "")}


def rewrite(language: str, kernel: str, order: str) -> str:
    source = SGEMM if kernel == "sgemm" else CONVOLUTION
    if (language, kernel) == ("cuda", "convolution"):
        # That variant passes the filter as a symbol.
        source = source.replace("GLOBAL const float *filter, ", "").replace("filter[", "weights[")
        source = "__constant__ float weights[15 * 15];" + source
    entry, pointer = QUALIFIERS[language]
    source = source.replace("KERNEL ", entry).replace("GLOBAL ", pointer)
    return PRELUDES[language] + source.replace("ORDER", ORDERS[order])


def reorderings(language: str) -> Iterator[Subject]:
    # A product of one row and one column is a dot product. A GPU gives it a single thread.
    lengths = [2**16, 2**20, 2**22] if language == "c" else [2**16]
    shapes: list[tuple[str, str, Config]] = [
        ("reordering", "sgemm", {"m": 64, "n": 64, "k": 256}),
        ("reordering", "convolution", {"width": 64, "height": 64}),
        *[("long dot product", "sgemm", {"m": 1, "n": 1, "k": k}) for k in lengths],
    ]
    for (kind, kernel, size), order in itertools.product(shapes, ORDERS):
        source, config = rewrite(language, kernel, order), CONFIGS[language, kernel]
        yield Subject(language, kernel, source, config, size, kind, f"{order}, {describe(size)}")


def configurations(language: str, kernel: str) -> Iterator[Subject]:
    variant, source = load_variant(language, kernel), load_source(language, kernel)
    axes = {name: evaluate(values, {}) for name, values in variant["parameters"].items()}
    for values in itertools.product(*axes.values()):
        config = dict(zip(axes, values, strict=True))
        if all(evaluate(rule, config) for rule in variant.get("constraints", [])):
            size = SIZES[kernel]
            yield Subject(language, kernel, source, config, size, "configuration", describe(config))


def correct_kernels(language: str, limit: int, seed: int) -> list[Subject]:
    """A seeded sample that takes from the reorderings and each kernel's space in turn."""
    groups = [list(reorderings(language)), *(list(configurations(language, k)) for k in NAMES)]
    for group in groups:
        random.Random(seed).shuffle(group)
    turns = itertools.chain.from_iterable(itertools.zip_longest(*groups))
    return [subject for subject in turns if subject][:limit]
