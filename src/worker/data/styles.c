#include "worker/data/styles.h"

#include <math.h>
#include <string.h>

#include "worker/data/slices.h"

enum { CHUNK = 1024, SLICE = 256 * CHUNK, PALETTE = 16, MASK_RUN = 160 };

/* What a fill declares. A normal one counts as four deviations wide on either side. */
struct domain {
    bool declared;
    double low, high; /* without `high` itself */
};

struct styling {
    const struct variation *variation;
    enum dtype type;
    size_t count;
    struct domain domain;
    struct random random;
};

static size_t chunk_length(size_t count, size_t done)
{
    return count - done < CHUNK ? count - done : CHUNK;
}

static char *element_at(struct input_buffer buffer, size_t index)
{
    return buffer.elements + index * dtype_size(buffer.argument->type);
}

static void round_to_type(enum dtype type, double *numbers, size_t count)
{
    uint64_t held[CHUNK];
    dtype_narrow(type, numbers, count, held);
    dtype_widen(type, held, count, numbers);
}

static struct domain domain_of(const struct argument *argument, struct config size)
{
    const struct fill *fill = &argument->fill;
    bool floating = dtype_is_floating(argument->type);
    if (fill->kind == FILL_DEFAULT)
        return (struct domain){false, floating ? -1 : 0, floating ? 1 : 100};
    struct arena arena = {0};
    const struct value *slots = size_slots(&arena, size);
    struct value first = value_real(0), second = first;
    struct error ignored; /* the fill has just evaluated both */
    expr_value(fill->first, slots, &first, &ignored);
    expr_value(fill->second, slots, &second, &ignored);
    arena_free(&arena);
    double a = value_number(first), b = value_number(second);
    struct domain domain = fill->kind == FILL_NORMAL ? (struct domain){true, a - 4 * b, a + 4 * b}
                                                     : (struct domain){true, a, b};
    return floating ? domain : (struct domain){true, ceil(domain.low), ceil(domain.high)};
}

static bool one_in(struct styling *styling, uint64_t odds)
{
    return random_below(&styling->random, odds) == 0;
}

/* The middle third holds whole rows, however long they are, if there are at least six. */
static bool is_in_middle(const struct styling *styling, size_t index)
{
    return 3 * index >= styling->count && 3 * index <= 2 * styling->count;
}

static double with_zeros(struct styling *styling, size_t index, double number)
{
    struct domain domain = styling->domain;
    if (is_in_middle(styling, index) || one_in(styling, 10))
        return domain.low <= 0 && domain.high > 0 ? 0 : domain.low;
    if (!one_in(styling, 50))
        return number;
    double step = dtype_is_floating(styling->type)
                      ? domain.declared * dtype_epsilon(styling->type) * fabs(domain.high)
                      : 1;
    return one_in(styling, 2) ? domain.low : domain.high - step;
}

/* Floating values are odd multiples of a step, so none is half of another. Dividing by the largest,
 * as quantisation does, then meets no tie that only the order of operations would decide. */
static double with_ties(struct styling *styling, size_t index)
{
    struct domain domain = styling->domain;
    double choice = is_in_middle(styling, index) ? PALETTE - 3
                                                 : (double)random_below(&styling->random, PALETTE);
    if (!dtype_is_floating(styling->type))
        return domain.low + fmod(choice, fmin(4, domain.high - domain.low));
    return domain.low + (domain.high - domain.low) * (2 * choice + 1) / (2 * PALETTE);
}

/* The largest values stay as they are, for the reason that with_ties gives. */
static double with_round_values(struct styling *styling, double number)
{
    struct domain domain = styling->domain;
    double scale = domain.declared ? 1 : styling->variation->scale;
    double reach = scale * fmax(fabs(domain.low), fabs(domain.high));
    double step = ldexp(1, ilogb(reach) - 1 - (int)random_below(&styling->random, 8));
    double round = step * rint(number * scale / step);
    return fabs(round) <= 0.76 * reach && one_in(styling, 4) ? round : number * scale;
}

/* At this offset a variance that is computed as a difference of squares has no digit left. */
static double offset_of(enum dtype type)
{
    return fmax(48, 1.5 * exp2(floor(-log2(dtype_epsilon(type)) / 2)));
}

/* No offset in 16 bits takes the digits from a variance that is computed in 32. It loses them, and
 * may come out negative, only if few values differ. Each eighth of the buffer has a value of its
 * own, since the sign of the error depends on that. All have many bits, and their squares fit. */
static double nearly_equal(struct styling *styling, size_t index)
{
    size_t eighth = 8 * index / styling->count;
    return 201.125 - 9.25 * (double)eighth +
           (one_in(styling, 200) ? 128 * dtype_epsilon(styling->type) : 0);
}

/* A few elements, none of them near the start, where a reduction takes its first value. */
static bool is_one_of_few(const struct styling *styling, size_t index)
{
    size_t count = styling->count;
    return index == count * 2 / 7 || index == count * 5 / 9 || index == count * 10 / 11;
}

static double restyle_real(struct styling *styling, size_t index, double number)
{
    switch (styling->variation->style) {
    case STYLE_SCALED:
    case STYLE_HUGE:
        return number * styling->variation->scale;
    case STYLE_NEGATIVE:
        return -fabs(number);
    case STYLE_POSITIVE:
        return fabs(number) * (0.25 + 0.75 * (double)index / (double)styling->count);
    case STYLE_OFFSET:
        return number + offset_of(styling->type);
    case STYLE_CLOSE:
        return nearly_equal(styling, index);
    case STYLE_FAR:
        return 8192 * fmin(number, 1) - 24576;
    case STYLE_SPIKES: /* The last overflows an exp, if a search for the largest has left it out. */
        if (index + 1 == styling->count)
            return 230;
        return one_in(styling, 256) ? copysign(100, number) + 28 * number : number;
    case STYLE_ZEROS:
        return with_zeros(styling, index, number);
    case STYLE_TIES:
        return with_ties(styling, index);
    case STYLE_ROUND:
        return with_round_values(styling, number);
    case STYLE_NAN:
        return is_one_of_few(styling, index) ? NAN : number;
    case STYLE_MASKED:
        return index / MASK_RUN % 5 == 0 || one_in(styling, 8) ? -INFINITY : number;
    case STYLE_INFINITE:
        return is_one_of_few(styling, index) ? INFINITY : number;
    default:
        return number;
    }
}

static double restyle_integer(struct styling *styling, size_t index, double number)
{
    /* By size: values pass the next narrower type, yet a product of two still fits. */
    static const double large[] = {0, 127, 180, 0, 40000, 0, 0, 0, 3e9};
    size_t size = dtype_size(styling->type);
    bool is_signed = styling->type < DTYPE_UINT8;
    double end = exp2(8 * (double)size - is_signed), draw = random_uniform(&styling->random);
    switch (styling->variation->style) {
    case STYLE_SCALED:
        return (2 * draw - is_signed) * (styling->variation->scale > 1 ? large[size] : 2);
    case STYLE_NEGATIVE:
        return is_signed ? -fabs(number) : number;
    case STYLE_POSITIVE: /* may still serve as an index or a bin */
        return styling->domain.declared ? fabs(number) : 256 * draw;
    case STYLE_OFFSET:
        return end * (1 + draw) / 2;
    case STYLE_ZEROS:
        return with_zeros(styling, index, number);
    case STYLE_TIES:
        return with_ties(styling, index);
    case STYLE_FAR: /* the least value has no opposite, and its square is the largest */
        return is_signed && size <= 2 && draw < 0.9 ? -end : -fabs(number);
    case STYLE_TOP:
        if (draw < 0.01)
            return number;
        return (styling->domain.declared || size > 2 ? styling->domain.high : end) - 1;
    default:
        return number;
    }
}

/* The bits are drawn directly, since a double cannot hold every 64-bit integer. */
static void fill_whole_range(struct input_buffer buffer, struct random random)
{
    enum dtype type = buffer.argument->type;
    for (size_t i = 0; i < buffer.count; i++) {
        uint64_t bits = random_bits(&random);
        memcpy(element_at(buffer, i), &bits, dtype_size(type));
        if (random_below(&random, 64) == 0) /* narrowing saturates to an end of the range */
            dtype_narrow(type, &(double){bits % 2 ? 1e30 : -1e30}, 1, element_at(buffer, i));
    }
}

struct style_work {
    struct styling styling;
    struct input_buffer buffer;
};

static int style_slice(const void *context, struct slice slice, struct error *error)
{
    (void)error;
    const struct style_work *work = context;
    struct styling styling = work->styling;
    styling.random.state = random_mix(styling.random.state + slice.first);
    bool floating = dtype_is_floating(styling.type);
    /* A normal fill whose values all have one sign may stand for a variance or a length. */
    bool bounded = styling.domain.declared &&
                   !(variation_exceeds_fill(styling.variation, work->buffer.argument) &&
                     styling.domain.low < 0 && styling.domain.high > 0);
    double drawn[CHUNK], styled[CHUNK];
    for (size_t done = 0; done < slice.count; done += CHUNK) {
        size_t first = slice.first + done, length = chunk_length(slice.count, done);
        dtype_widen(styling.type, element_at(work->buffer, first), length, drawn);
        for (size_t i = 0; i < length; i++)
            styled[i] = floating ? restyle_real(&styling, first + i, drawn[i])
                                 : restyle_integer(&styling, first + i, drawn[i]);
        if (bounded)
            round_to_type(styling.type, styled, length);
        for (size_t i = 0; i < length && bounded; i++)
            if (!(styled[i] >= styling.domain.low && styled[i] < styling.domain.high))
                styled[i] = drawn[i];
        dtype_narrow(styling.type, styled, length, element_at(work->buffer, first));
    }
    return 0;
}

void style_apply(const struct variation *variation, struct input_buffer buffer,
                 struct random random)
{
    struct style_work work = {{variation, buffer.argument->type, buffer.count,
                               domain_of(buffer.argument, variation->size), random},
                              buffer};
    struct error ignored;
    if (variation->style == STYLE_WIDE)
        fill_whole_range(buffer, random);
    else
        slices_run(buffer.count, SLICE, style_slice, &work, &ignored);
}

static size_t find_extreme(struct input_buffer buffer, double sign)
{
    size_t extreme = 0;
    double numbers[CHUNK], most = -INFINITY;
    for (size_t done = 0; done < buffer.count; done += CHUNK) {
        size_t length = chunk_length(buffer.count, done);
        dtype_widen(buffer.argument->type, element_at(buffer, done), length, numbers);
        for (size_t i = 0; i < length; i++) {
            extreme = sign * numbers[i] > most ? done + i : extreme;
            most = sign * numbers[i] > most ? sign * numbers[i] : most;
        }
    }
    return extreme;
}

void style_end_with_extreme(struct input_buffer buffer, double sign)
{
    char *last = element_at(buffer, buffer.count - 1),
         *extreme = element_at(buffer, find_extreme(buffer, sign));
    for (size_t i = 0; i < dtype_size(buffer.argument->type); i++) {
        char byte = last[i];
        last[i] = extreme[i];
        extreme[i] = byte;
    }
}

struct nudge_work {
    struct nudge nudge;
    struct input_buffer buffer;
    uint64_t seed;
};

/* Each step is one that the type can take in both directions, so that a pair of runs is exactly
 * symmetric. Whole numbers that the user supplied may be indices or flags, so they stay. */
static int nudge_slice(const void *context, struct slice slice, struct error *error)
{
    (void)error;
    const struct nudge_work *work = context;
    const struct argument *argument = work->buffer.argument;
    struct random random = {random_mix(work->seed + slice.first)};
    double spared = work->nudge.spares_round ? 256 : !argument_can_vary(argument);
    double numbers[CHUNK], grown[CHUNK];
    for (size_t done = 0; done < slice.count; done += CHUNK) {
        size_t length = chunk_length(slice.count, done);
        char *start = element_at(work->buffer, slice.first + done);
        dtype_widen(argument->type, start, length, numbers);
        for (size_t i = 0; i < length; i++)
            grown[i] = numbers[i] * (1 + work->nudge.size * (0.75 + random_uniform(&random) / 2));
        round_to_type(argument->type, grown, length);
        for (size_t i = 0; i < length; i++) {
            bool grows = (random_bits(&random) & 1) == (work->nudge.run > 0);
            if (isfinite(grown[i]) && !(spared && spared * numbers[i] == rint(spared * numbers[i])))
                numbers[i] = grows ? grown[i] : numbers[i] - (grown[i] - numbers[i]);
        }
        dtype_narrow(argument->type, numbers, length, start);
    }
    return 0;
}

/* The largest value is within the domain, and matters even to a softmax or a maximum. */
static void change_one_element(struct input_buffer buffer)
{
    size_t size = dtype_size(buffer.argument->type);
    char *target = element_at(buffer, buffer.count / 7);
    const char *largest = element_at(buffer, find_extreme(buffer, 1));
    bool differs = memcmp(target, largest, size) != 0;
    memmove(target, differs ? largest : element_at(buffer, find_extreme(buffer, -1)), size);
}

void style_nudge(struct nudge nudge, struct input_buffer buffer, uint64_t seed)
{
    struct nudge_work work = {nudge, buffer, seed + random_mix((uint64_t)abs(nudge.run))};
    struct error ignored;
    if (!dtype_is_floating(buffer.argument->type))
        return;
    if (!nudge.single_from)
        slices_run(buffer.count, SLICE, nudge_slice, &work, &ignored);
    else if (buffer.count >= nudge.single_from)
        change_one_element(buffer);
}
