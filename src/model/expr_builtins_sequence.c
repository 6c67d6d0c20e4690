/* The functions that make or read sequences. */
#include <string.h>

#include "model/expr_builtins.h"

struct object builtin_refuse(struct evaluation *run, struct call call, struct object argument)
{
    return evaluation_raise(run, "%s() cannot take %s", call.builtin->name,
                            object_type_name(argument));
}

static struct object call_range(struct evaluation *run, struct call call)
{
    for (size_t i = 0; i < call.count; i++)
        if (!object_is_whole(call.arguments[i]))
            return builtin_refuse(run, call, call.arguments[i]);
    if (call.count == 1)
        return object_range(run, 0, call.arguments[0].integer, 1);
    return object_range(run, call.arguments[0].integer, call.arguments[1].integer,
                        call.count == 3 ? call.arguments[2].integer : 1);
}

static struct object call_list(struct evaluation *run, struct call call)
{
    if (call.count == 0)
        return object_list(OBJECT_LIST, NULL, 0);
    if (object_is_number(call.arguments[0]))
        return builtin_refuse(run, call, call.arguments[0]);
    return object_expand(run, call.arguments[0]);
}

static struct object call_len(struct evaluation *run, struct call call)
{
    return object_length(run, call.arguments[0]);
}

/* Of equals, the first. */
static struct object extreme(struct evaluation *run, struct call call, enum operation beats)
{
    struct object list = call.count == 1 ? call_list(run, call)
                                         : object_list(OBJECT_LIST, call.arguments, call.count);
    if (object_failed(list))
        return list;
    if (list.count == 0)
        return evaluation_raise(run, "%s() of an empty list", call.builtin->name);
    struct object best = list.items[0];
    for (size_t i = 1; i < list.count; i++) {
        struct object better = object_compare(run, beats, list.items[i], best);
        if (object_failed(better))
            return better;
        if (better.integer)
            best = list.items[i];
    }
    return best;
}

static struct object call_min(struct evaluation *run, struct call call)
{
    return extreme(run, call, OP_LESS);
}

static struct object call_max(struct evaluation *run, struct call call)
{
    return extreme(run, call, OP_GREATER);
}

static struct object fold(struct evaluation *run, struct call call, enum operation op,
                          struct object total)
{
    struct object list = call_list(run, call);
    if (object_failed(list))
        return list;
    for (size_t i = 0; i < list.count && !object_failed(total); i++)
        total = object_binary(run, op, total, list.items[i]);
    return total;
}

static struct object call_sum(struct evaluation *run, struct call call)
{
    struct object start = call.count == 2 ? call.arguments[1] : object_integer(0);
    if (start.kind == OBJECT_STRING)
        return builtin_refuse(run, call, start);
    return fold(run, call, OP_ADD, start);
}

static struct object call_prod(struct evaluation *run, struct call call)
{
    return fold(run, call, OP_MULTIPLY, object_integer(1));
}

static struct object call_any_or_all(struct evaluation *run, struct call call)
{
    bool decisive = call.builtin->consumption == CONSUMES_UNTIL_TRUE;
    struct object list = call_list(run, call);
    if (object_failed(list))
        return list;
    for (size_t i = 0; i < list.count; i++)
        if (object_truth(list.items[i]) == decisive)
            return object_boolean(decisive);
    return object_boolean(!decisive);
}

/* A merge sort, since Python's order is stable and a comparison may raise. */
static bool sort(struct evaluation *run, struct object *items, size_t count, struct object *spare)
{
    if (count < 2)
        return true;
    size_t half = count / 2;
    if (!evaluation_spend(run, count / 8) || !sort(run, items, half, spare) ||
        !sort(run, items + half, count - half, spare))
        return false;
    memcpy(spare, items, half * sizeof *items);
    for (size_t left = 0, right = half, out = 0; left < half; out++) {
        struct object swap = right < count ? object_compare(run, OP_LESS, items[right], spare[left])
                                           : object_boolean(false);
        if (object_failed(swap))
            return false;
        items[out] = swap.integer ? items[right++] : spare[left++];
    }
    return true;
}

static struct object call_sorted(struct evaluation *run, struct call call)
{
    struct object list = call_list(run, call);
    if (object_failed(list) || list.count < 2)
        return list;
    struct object *items = evaluation_allocate(run, list.count);
    struct object *spare = items ? evaluation_allocate(run, list.count / 2) : NULL;
    if (!spare)
        return object_failure();
    memcpy(items, list.items, list.count * sizeof *items);
    return sort(run, items, list.count, spare) ? object_list(OBJECT_LIST, items, list.count)
                                               : object_failure();
}

const struct builtin sequence_builtins[] = {
    {"range", 1, 3, call_range, NULL, CONSUMES_NONE},
    {"list", 0, 1, call_list, NULL, CONSUMES_ALL},
    {"len", 1, 1, call_len, NULL, CONSUMES_NONE},
    {"min", 1, SIZE_MAX, call_min, NULL, CONSUMES_ALL},
    {"max", 1, SIZE_MAX, call_max, NULL, CONSUMES_ALL},
    {"sum", 1, 2, call_sum, NULL, CONSUMES_ALL},
    {"math.prod", 1, 1, call_prod, NULL, CONSUMES_ALL},
    {"any", 1, 1, call_any_or_all, NULL, CONSUMES_UNTIL_TRUE},
    {"all", 1, 1, call_any_or_all, NULL, CONSUMES_UNTIL_FALSE},
    {"sorted", 1, 1, call_sorted, NULL, CONSUMES_ALL},
    {0},
};
