/* Python's operators. Where its integers would grow past 64 bits, these raise. */
#include <math.h>

#include "model/expr_object.h"

const char *const operation_symbols[OP_COUNT] = {
    "",  "+", "-", "*", "/",  "//", "%",  "**", "<<", ">>", "&",
    "^", "|", "~", "<", "<=", ">",  ">=", "==", "!=", "in", "not in"};

struct object evaluation_overflow(struct evaluation *run)
{
    return evaluation_raise(run, "the result overflows a 64-bit integer");
}

static struct object division_by_zero(struct evaluation *run)
{
    return evaluation_raise(run, "division by zero");
}

static struct object real_power(struct evaluation *run, double base, double exponent)
{
    double power = pow(base, exponent);
    if (isfinite(power) || !isfinite(base) || !isfinite(exponent))
        return object_real(power);
    if (base == 0)
        return division_by_zero(run);
    if (isnan(power))
        return evaluation_raise(run, "a negative number has no real fractional power");
    return evaluation_raise(run, "the result overflows a float");
}

/* The steps of CPython's float_divmod, so that rounding and the signs of zeros agree. */
static struct object real_floor_divide(enum operation op, double a, double b)
{
    double remainder = fmod(a, b), quotient = (a - remainder) / b;
    if (remainder == 0) {
        remainder = copysign(0, b);
    } else if ((b < 0) != (remainder < 0)) {
        remainder += b;
        quotient -= 1;
    }
    if (op == OP_MODULO)
        return object_real(remainder);
    if (quotient == 0)
        return object_real(copysign(0, a / b));
    double whole = floor(quotient);
    return object_real(quotient - whole > 0.5 ? whole + 1 : whole);
}

static struct object real_binary(struct evaluation *run, enum operation op, double a, double b)
{
    switch (op) {
    case OP_ADD:
        return object_real(a + b);
    case OP_SUBTRACT:
        return object_real(a - b);
    case OP_MULTIPLY:
        return object_real(a * b);
    case OP_DIVIDE:
        return b == 0 ? division_by_zero(run) : object_real(a / b);
    case OP_POWER:
        return real_power(run, a, b);
    default:
        return b == 0 ? division_by_zero(run) : real_floor_divide(op, a, b);
    }
}

static uint64_t magnitude(int64_t integer)
{
    return integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
}

/* Rounded once, which dividing two doubles is only while they hold the operands exactly. */
static double true_divide(int64_t a, int64_t b)
{
    uint64_t numerator = magnitude(a), denominator = magnitude(b);
    if (a == 0 || (numerator | denominator) >> 53 == 0)
        return (double)a / (double)b;
    int shift = 64 + __builtin_clzll(numerator);
    unsigned __int128 scaled = (unsigned __int128)numerator << shift;
    unsigned __int128 quotient = scaled / denominator | (scaled % denominator != 0);
    double result = ldexp((double)quotient, -shift);
    return (a < 0) != (b < 0) ? -result : result;
}

static struct object integer_floor_divide(struct evaluation *run, enum operation op, int64_t a,
                                          int64_t b)
{
    if (b == 0)
        return division_by_zero(run);
    if (a == INT64_MIN && b == -1)
        return op == OP_MODULO ? object_integer(0) : evaluation_overflow(run);
    int64_t quotient = a / b, remainder = a % b;
    if (remainder != 0 && (remainder < 0) != (b < 0)) {
        quotient--;
        remainder += b;
    }
    return object_integer(op == OP_MODULO ? remainder : quotient);
}

static struct object integer_power(struct evaluation *run, int64_t base, int64_t exponent)
{
    if (exponent < 0)
        return real_power(run, (double)base, (double)exponent);
    int64_t power = 1;
    for (; exponent; exponent >>= 1)
        if (((exponent & 1) && __builtin_mul_overflow(power, base, &power)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return evaluation_overflow(run);
    return object_integer(power);
}

static struct object integer_shift(struct evaluation *run, enum operation op, int64_t a, int64_t b)
{
    if (b < 0)
        return evaluation_raise(run, "negative shift count");
    if (op == OP_SHIFT_RIGHT || a == 0)
        return object_integer(a >> (b < 63 ? b : 63));
    int64_t shifted;
    if (b > 63 || __builtin_mul_overflow(a, UINT64_C(1) << b, &shifted))
        return evaluation_overflow(run);
    return object_integer(shifted);
}

static struct object integer_binary(struct evaluation *run, enum operation op, int64_t a, int64_t b)
{
    int64_t result;
    switch (op) {
    case OP_ADD:
        return __builtin_add_overflow(a, b, &result) ? evaluation_overflow(run)
                                                     : object_integer(result);
    case OP_SUBTRACT:
        return __builtin_sub_overflow(a, b, &result) ? evaluation_overflow(run)
                                                     : object_integer(result);
    case OP_MULTIPLY:
        return __builtin_mul_overflow(a, b, &result) ? evaluation_overflow(run)
                                                     : object_integer(result);
    case OP_DIVIDE:
        return b == 0 ? division_by_zero(run) : object_real(true_divide(a, b));
    case OP_FLOOR_DIVIDE:
    case OP_MODULO:
        return integer_floor_divide(run, op, a, b);
    case OP_POWER:
        return integer_power(run, a, b);
    case OP_BIT_AND:
        return object_integer(a & b);
    case OP_BIT_XOR:
        return object_integer(a ^ b);
    case OP_BIT_OR:
        return object_integer(a | b);
    default:
        return integer_shift(run, op, a, b);
    }
}

static bool can_be_joined(struct object object)
{
    return object.kind == OBJECT_STRING || object_has_items(object);
}

struct object object_binary(struct evaluation *run, enum operation op, struct object a,
                            struct object b)
{
    if (op >= OP_BIT_AND && a.kind == OBJECT_BOOLEAN && b.kind == OBJECT_BOOLEAN)
        return object_boolean(op == OP_BIT_AND   ? a.integer & b.integer
                              : op == OP_BIT_XOR ? a.integer ^ b.integer
                                                 : a.integer | b.integer);
    if (object_is_whole(a) && object_is_whole(b))
        return integer_binary(run, op, a.integer, b.integer);
    if (object_is_number(a) && object_is_number(b) && op <= OP_POWER)
        return real_binary(run, op, object_number(a), object_number(b));
    if (op == OP_ADD && a.kind == b.kind && can_be_joined(a))
        return object_concatenate(run, a, b);
    if (op == OP_MULTIPLY && can_be_joined(a) && object_is_whole(b))
        return object_repeat(run, a, b.integer);
    if (op == OP_MULTIPLY && can_be_joined(b) && object_is_whole(a))
        return object_repeat(run, b, a.integer);
    return evaluation_raise(run, "'%s' cannot take %s and %s", operation_symbols[op],
                            object_type_name(a), object_type_name(b));
}

struct object object_unary(struct evaluation *run, enum operation op, struct object a)
{
    if (object_is_whole(a) && op == OP_SUBTRACT)
        return a.integer == INT64_MIN ? evaluation_overflow(run) : object_integer(-a.integer);
    if (object_is_whole(a))
        return object_integer(op == OP_INVERT ? ~a.integer : a.integer);
    if (a.kind == OBJECT_REAL && op != OP_INVERT)
        return object_real(op == OP_SUBTRACT ? -a.real : a.real);
    return evaluation_raise(run, "unary '%s' cannot take %s", operation_symbols[op],
                            object_type_name(a));
}
