/* Python's comparisons and `in`. */
#include <math.h>
#include <string.h>

#include "model/expr_object.h"

/* Bits, so that an operator is the set of orders in which it holds. */
enum order { ORDER_FAILED = 0, ORDER_LESS = 1, ORDER_SAME = 2, ORDER_MORE = 4, ORDER_NONE = 8 };

static const unsigned holds_in[OP_COUNT] = {
    [OP_LESS] = ORDER_LESS,    [OP_LESS_EQUAL] = ORDER_LESS | ORDER_SAME,
    [OP_GREATER] = ORDER_MORE, [OP_GREATER_EQUAL] = ORDER_MORE | ORDER_SAME,
    [OP_EQUAL] = ORDER_SAME,   [OP_NOT_EQUAL] = ORDER_LESS | ORDER_MORE | ORDER_NONE};

static enum order order_integers(int64_t a, int64_t b)
{
    return a < b ? ORDER_LESS : a > b ? ORDER_MORE : ORDER_SAME;
}

static enum order order_numbers(struct object a, struct object b)
{
    double x = object_number(a), y = object_number(b);
    if (x != y)
        return x < y ? ORDER_LESS : x > y ? ORDER_MORE : ORDER_NONE;
    if (a.kind == OBJECT_REAL && b.kind == OBJECT_REAL)
        return ORDER_SAME;
    /* An integer past 2^53 may only have rounded to the real. */
    if (x == 0x1p63)
        return a.kind == OBJECT_REAL ? ORDER_MORE : ORDER_LESS;
    return order_integers(a.kind == OBJECT_REAL ? (int64_t)x : a.integer,
                          b.kind == OBJECT_REAL ? (int64_t)y : b.integer);
}

static bool ranges_equal(const struct object *a, const struct object *b)
{
    int64_t length = a[RANGE_LENGTH].integer;
    return length == b[RANGE_LENGTH].integer &&
           (length < 1 || a[RANGE_START].integer == b[RANGE_START].integer) &&
           (length < 2 || a[RANGE_STEP].integer == b[RANGE_STEP].integer);
}

static enum order order_of(struct evaluation *run, enum operation op, struct object a,
                           struct object b);

static enum order order_items(struct evaluation *run, enum operation op, struct object a,
                              struct object b)
{
    for (size_t i = 0; i < a.count && i < b.count; i++) {
        if (!evaluation_spend(run, 1))
            return ORDER_FAILED;
        enum order order = order_of(run, OP_EQUAL, a.items[i], b.items[i]);
        if (order == ORDER_NONE && op < OP_EQUAL)
            return order_of(run, op, a.items[i], b.items[i]); /* which may raise */
        if (order != ORDER_SAME)
            return order;
    }
    return order_integers(a.count, b.count);
}

static enum order order_of(struct evaluation *run, enum operation op, struct object a,
                           struct object b)
{
    if (object_is_whole(a) && object_is_whole(b))
        return order_integers(a.integer, b.integer);
    if (object_is_number(a) && object_is_number(b))
        return order_numbers(a, b);
    if (a.kind == b.kind && a.kind == OBJECT_STRING)
        return a.string == b.string ? ORDER_SAME : order_integers(strcmp(a.string, b.string), 0);
    if (a.kind == b.kind && object_has_items(a))
        return order_items(run, op, a, b);
    if (op >= OP_EQUAL)
        return a.kind == b.kind && ranges_equal(a.items, b.items) ? ORDER_SAME : ORDER_NONE;
    evaluation_record(run, "'%s' cannot compare %s with %s", operation_symbols[op],
                      object_type_name(a), object_type_name(b));
    return ORDER_FAILED;
}

static bool range_contains(const struct object *range, struct object item)
{
    if (item.kind == OBJECT_REAL && item.real == trunc(item.real) && item.real >= -0x1p63 &&
        item.real < 0x1p63)
        item = object_integer((int64_t)item.real);
    if (!object_is_whole(item))
        return false;
    __int128 offset = (__int128)item.integer - range[RANGE_START].integer;
    __int128 index = offset / range[RANGE_STEP].integer;
    return index * range[RANGE_STEP].integer == offset && index >= 0 &&
           index < range[RANGE_LENGTH].integer;
}

static struct object contains(struct evaluation *run, struct object container, struct object item)
{
    if (container.kind == OBJECT_RANGE)
        return object_boolean(range_contains(container.items, item));
    if (container.kind == OBJECT_STRING && item.kind == OBJECT_STRING)
        return object_boolean(strstr(container.string, item.string));
    if (!object_has_items(container))
        return evaluation_raise(run, "'in' cannot look for %s in %s", object_type_name(item),
                                object_type_name(container));
    for (size_t i = 0; i < container.count; i++) {
        enum order order = order_of(run, OP_EQUAL, item, container.items[i]);
        if (order == ORDER_FAILED || !evaluation_spend(run, 1))
            return object_failure();
        if (order == ORDER_SAME)
            return object_boolean(true);
    }
    return object_boolean(false);
}

struct object object_compare(struct evaluation *run, enum operation op, struct object a,
                             struct object b)
{
    if (op >= OP_IN) {
        struct object found = contains(run, b, a);
        return object_failed(found) || op == OP_IN ? found : object_boolean(!found.integer);
    }
    if (a.kind == OBJECT_INTEGER && b.kind == OBJECT_INTEGER)
        return object_boolean(order_integers(a.integer, b.integer) & holds_in[op]);
    enum order order = order_of(run, op, a, b);
    return order == ORDER_FAILED ? object_failure() : object_boolean(order & holds_in[op]);
}
