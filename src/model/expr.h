/* Expressions in Python's syntax, with Python's meaning. Names are bound to slots when an
 * expression is compiled, so an unknown name fails then, and evaluating looks nothing up. */
#pragma once

#include "model/value.h"

struct expr;

/* Names for an expression to use. Slot i of an evaluation holds the value of names[i]. */
struct expr_scope {
    const char *const *names;
    size_t count;
};

/* The arena owns the result. Errors are ERROR_INPUT, and quote the text. */
const struct expr *expr_compile(struct arena *arena, const char *text, struct expr_scope scope,
                                struct error *error);
const char *expr_text(const struct expr *expr);
bool expr_uses_slot(const struct expr *expr, size_t slot);
/* The number of operators and operands: a measure of what evaluating costs. */
size_t expr_size(const struct expr *expr);

/* Each fails where Python would raise, and where the result is of the wrong shape. Evaluating is
 * thread-safe, and reads only the slots that the expression uses. `error` may be NULL, which makes
 * failing as cheap as succeeding. */
int expr_value(const struct expr *expr, const struct value *slots, struct value *value,
               struct error *error);
int expr_truth(const struct expr *expr, const struct value *slots, bool *truth,
               struct error *error);
/* The items of a list, tuple or range; a lone value gives a list of one. */
int expr_list(const struct expr *expr, const struct value *slots, struct arena *arena,
              struct value **items, size_t *count, struct error *error);
