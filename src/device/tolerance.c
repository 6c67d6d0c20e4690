#include "device/tolerance.h"

#include <math.h>
#include <string.h>

enum { CHUNK = 1024 };

static size_t chunk_length(size_t count, size_t done)
{
    return count - done < CHUNK ? count - done : CHUNK;
}

/* The mean magnitude of the finite elements: unlike the RMS, a few huge ones do not swamp it. */
static double typical_magnitude(const struct operand *operand, const char *elements)
{
    double sum = 0, finite = 0, numbers[CHUNK];
    for (size_t done = 0; done < operand->count; done += CHUNK) {
        size_t length = chunk_length(operand->count, done);
        dtype_widen(operand->type, elements + done * dtype_size(operand->type), length, numbers);
        for (size_t i = 0; i < length; i++) {
            bool usable = isfinite(numbers[i]);
            sum += usable ? fabs(numbers[i]) : 0;
            finite += usable;
        }
    }
    return finite ? sum / finite : 0;
}

/* Roughly how many terms are added up for each element of the output. */
static double sum_length(const struct workload *workload, const struct operand *output)
{
    double terms = isnan(workload->flops) ? 0 : workload->flops / 2;
    for (size_t i = 0; i < workload->count; i++)
        if (workload->operands[i].is_buffer && workload->operands[i].access != ACCESS_SCRATCH)
            terms = fmax(terms, (double)workload->operands[i].count);
    return terms / fmax((double)output->count, 1);
}

/* Sums of 16-bit values are expected to be kept in float32. */
static bool computes_in_double(const struct workload *workload)
{
    for (size_t i = 0; i < workload->count; i++) {
        const struct operand *operand = &workload->operands[i];
        if (operand->is_buffer && dtype_is_floating(operand->type) &&
            operand->type != DTYPE_FLOAT64)
            return false;
    }
    return true;
}

struct tolerance tolerance_for(const struct workload *workload, const struct operand *operand,
                               const void *expected)
{
    if (operand->tolerance.given || !dtype_is_floating(operand->type))
        return operand->tolerance.given ? operand->tolerance : (struct tolerance){0};
    /* Rounding errors of a sum in any order grow as the root of its length. The floor leaves room
     * for fast intrinsics and for sums that `work` does not declare, yet is well under what
     * TF32 or float16 arithmetic would lose. */
    double epsilon = dtype_epsilon(computes_in_double(workload) ? DTYPE_FLOAT64 : DTYPE_FLOAT32);
    double relative = epsilon * fmax(256, 8 * sqrt(sum_length(workload, operand)));
    relative = fmin(fmax(relative, 2 * dtype_epsilon(operand->type)), 0.05);
    return (struct tolerance){.absolute = relative * typical_magnitude(operand, expected),
                              .relative = relative};
}

static bool holds_poison(const char *elements, size_t index, size_t size, uint16_t poison)
{
    const uint16_t pattern[] = {poison, poison, poison, poison, poison};
    const void *bytes = pattern;
    const char *from = bytes;
    return memcmp(elements + index * size, from + index * size % 2, size) == 0;
}

static void note(struct comparison *comparison, struct mismatch mismatch)
{
    const struct mismatch *worst = &comparison->worst;
    if (comparison->wrong++ == 0)
        comparison->first = comparison->worst = mismatch;
    else if (isfinite(worst->actual) &&
             !(fabs(mismatch.actual - mismatch.expected) - mismatch.allowed <=
               fabs(worst->actual - worst->expected) - worst->allowed))
        comparison->worst = mismatch;
}

struct comparison tolerance_compare(const struct operand *operand, struct tolerance tolerance,
                                    const void *actual, const void *expected, uint16_t poison)
{
    struct comparison comparison = {0};
    const char *actual_bytes = actual, *expected_bytes = expected;
    size_t size = dtype_size(operand->type);
    bool floating = dtype_is_floating(operand->type);
    bool exact = !floating && tolerance.absolute == 0 && tolerance.relative == 0;
    double got[CHUNK], wanted[CHUNK];
    for (size_t done = 0; done < operand->count; done += CHUNK) {
        size_t length = chunk_length(operand->count, done);
        const char *left = actual_bytes + done * size, *right = expected_bytes + done * size;
        if (memcmp(left, right, length * size) == 0)
            continue;
        dtype_widen(operand->type, left, length, got);
        dtype_widen(operand->type, right, length, wanted);
        for (size_t i = 0; i < length; i++) {
            double allowed = tolerance.absolute + tolerance.relative * fabs(wanted[i]);
            if (!exact && fabs(got[i] - wanted[i]) <= allowed && isfinite(wanted[i]))
                continue;
            if (memcmp(left + i * size, right + i * size, size) == 0)
                continue;
            bool unwritten = holds_poison(actual_bytes, done + i, size, poison);
            if (isnan(got[i]) && isnan(wanted[i]) && !unwritten)
                continue;
            comparison.unwritten += unwritten;
            note(&comparison, (struct mismatch){done + i, got[i], wanted[i], allowed});
        }
    }
    return comparison;
}
