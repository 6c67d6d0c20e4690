/* The functions of numbers, and conversions. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "model/expr_builtins.h"

/* A double has at most 309 digits before its point, and none that matter after the 323rd. */
enum { MOST_WHOLE_DIGITS = 309, MOST_DECIMALS = 323 };

static struct object domain_error(struct evaluation *run, struct call call)
{
    return evaluation_raise(run, "%s() is not defined for this value", call.builtin->name);
}

/* int, ceil, floor and round, which differ in the rounding function. */
static struct object call_to_whole(struct evaluation *run, struct call call)
{
    struct object number = call.arguments[0];
    if (object_is_whole(number))
        return object_integer(number.integer);
    if (number.kind != OBJECT_REAL)
        return builtin_refuse(run, call, number);
    double whole = call.builtin->real(number.real);
    if (isnan(whole))
        return domain_error(run, call);
    return whole >= -0x1p63 && whole < 0x1p63 ? object_integer((int64_t)whole)
                                              : evaluation_overflow(run);
}

static struct object read_number(struct evaluation *run, struct call call, bool whole)
{
    const char *string = call.arguments[0].string;
    char *end;
    errno = 0;
    struct object number =
        whole ? object_integer(strtoll(string, &end, 10)) : object_real(strtod(string, &end));
    if (end == string || end[strspn(end, " \t\r\n")] || strpbrk(string, "xX("))
        return evaluation_raise(run, "%s() cannot read '%.80s'", call.builtin->name, string);
    return whole && errno == ERANGE ? evaluation_overflow(run) : number;
}

static struct object call_int(struct evaluation *run, struct call call)
{
    return call.arguments[0].kind == OBJECT_STRING ? read_number(run, call, true)
                                                   : call_to_whole(run, call);
}

static struct object call_float(struct evaluation *run, struct call call)
{
    struct object number = call.arguments[0];
    if (number.kind == OBJECT_STRING)
        return read_number(run, call, false);
    return object_is_number(number) ? object_real(object_number(number))
                                    : builtin_refuse(run, call, number);
}

static struct object call_bool(struct evaluation *run, struct call call)
{
    (void)run;
    return object_boolean(object_truth(call.arguments[0]));
}

static struct object call_str(struct evaluation *run, struct call call)
{
    struct object object = call.arguments[0];
    if (object.kind == OBJECT_STRING)
        return object;
    if (object.kind == OBJECT_BOOLEAN)
        return object_string(string_intern(object.integer ? "True" : "False"));
    if (object.kind != OBJECT_INTEGER)
        return builtin_refuse(run, call, object);
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, object.integer);
    return evaluation_spend(run, (uint64_t)length) ? object_string(string_intern(digits))
                                                   : object_failure();
}

static struct object call_abs(struct evaluation *run, struct call call)
{
    struct object number = call.arguments[0];
    if (object_is_whole(number))
        return object_unary(run, number.integer < 0 ? OP_SUBTRACT : OP_ADD, number);
    return number.kind == OBJECT_REAL ? object_real(fabs(number.real))
                                      : builtin_refuse(run, call, number);
}

static struct object round_integer(struct evaluation *run, int64_t integer, int64_t decimals)
{
    __int128 unit = 1, size = integer < 0 ? -(__int128)integer : integer;
    for (int64_t place = 0; place > decimals && place > -21; place--)
        unit *= 10;
    __int128 units = size / unit, twice_rest = 2 * (size % unit);
    units += twice_rest > unit || (twice_rest == unit && units % 2);
    int64_t rounded;
    if (__builtin_mul_overflow(integer < 0 ? -units : units, unit, &rounded))
        return evaluation_overflow(run);
    return object_integer(rounded);
}

/* Through decimal text, as CPython does: scaling by a power of ten would round twice. */
static struct object round_real(struct evaluation *run, double real, int64_t decimals)
{
    if (!isfinite(real) || decimals > MOST_DECIMALS)
        return object_real(real);
    char text[MOST_WHOLE_DIGITS + MOST_DECIMALS + 8];
    double size = fabs(real);
    if (decimals >= 0) {
        snprintf(text, sizeof text, "%.*f", (int)decimals, size);
    } else {
        int length = snprintf(text, sizeof text, "%.0f", trunc(size));
        int64_t kept = length + decimals;
        bool past_half = *text > '5' ||
                         (*text == '5' && (text[1 + strspn(text + 1, "0")] || size != trunc(size)));
        if (kept > 0 && kept < MOST_WHOLE_DIGITS)
            snprintf(text, sizeof text, "%.*e", (int)kept - 1, size);
        else
            snprintf(text, sizeof text, "%de%d", kept == 0 && past_half, length);
    }
    double rounded = copysign(strtod(text, NULL), real);
    return isinf(rounded) ? evaluation_raise(run, "the result overflows a float")
                          : object_real(rounded);
}

static struct object call_round(struct evaluation *run, struct call call)
{
    struct object number = call.arguments[0];
    if (call.count == 1 || !object_is_number(number))
        return call_to_whole(run, call);
    struct object decimals = call.arguments[1];
    if (!object_is_whole(decimals))
        return builtin_refuse(run, call, decimals);
    return number.kind == OBJECT_REAL ? round_real(run, number.real, decimals.integer)
                                      : round_integer(run, number.integer, decimals.integer);
}

static struct object call_pow(struct evaluation *run, struct call call)
{
    return object_binary(run, OP_POWER, call.arguments[0], call.arguments[1]);
}

static struct object call_math_pow(struct evaluation *run, struct call call)
{
    if (!object_is_number(call.arguments[0]))
        return builtin_refuse(run, call, call.arguments[0]);
    return object_binary(run, OP_POWER, object_real(object_number(call.arguments[0])),
                         call.arguments[1]);
}

static struct object apply(struct evaluation *run, struct call call, struct object number)
{
    if (!object_is_number(number))
        return builtin_refuse(run, call, number);
    double argument = object_number(number), result = call.builtin->real(argument);
    if ((isnan(result) && !isnan(argument)) || (isinf(result) && argument == 0))
        return domain_error(run, call);
    if (isinf(result) && isfinite(argument))
        return evaluation_raise(run, "the result overflows a float");
    return object_real(result);
}

static struct object call_real(struct evaluation *run, struct call call)
{
    return apply(run, call, call.arguments[0]);
}

static struct object call_log(struct evaluation *run, struct call call)
{
    struct object logarithm = call_real(run, call);
    if (call.count == 1 || object_failed(logarithm))
        return logarithm;
    struct object of_base = apply(run, call, call.arguments[1]);
    return object_failed(of_base) ? of_base : object_binary(run, OP_DIVIDE, logarithm, of_base);
}

static struct object call_gcd(struct evaluation *run, struct call call)
{
    uint64_t divisor = 0;
    for (size_t i = 0; i < call.count; i++) {
        struct object number = call.arguments[i];
        if (!object_is_whole(number))
            return builtin_refuse(run, call, number);
        uint64_t other = number.integer < 0 ? -(uint64_t)number.integer : (uint64_t)number.integer;
        while (other) {
            uint64_t rest = divisor % other;
            divisor = other;
            other = rest;
        }
    }
    return divisor > INT64_MAX ? evaluation_overflow(run) : object_integer((int64_t)divisor);
}

const struct builtin number_builtins[] = {
    {"int", 1, 1, call_int, trunc, CONSUMES_NONE},
    {"float", 1, 1, call_float, NULL, CONSUMES_NONE},
    {"bool", 1, 1, call_bool, NULL, CONSUMES_NONE},
    {"str", 1, 1, call_str, NULL, CONSUMES_NONE},
    {"abs", 1, 1, call_abs, NULL, CONSUMES_NONE},
    {"round", 1, 2, call_round, nearbyint, CONSUMES_NONE},
    {"pow", 2, 2, call_pow, NULL, CONSUMES_NONE},
    {"math.pow", 2, 2, call_math_pow, NULL, CONSUMES_NONE},
    {"math.ceil", 1, 1, call_to_whole, ceil, CONSUMES_NONE},
    {"math.floor", 1, 1, call_to_whole, floor, CONSUMES_NONE},
    {"math.sqrt", 1, 1, call_real, sqrt, CONSUMES_NONE},
    {"math.log", 1, 2, call_log, log, CONSUMES_NONE},
    {"math.log2", 1, 1, call_real, log2, CONSUMES_NONE},
    {"math.log10", 1, 1, call_real, log10, CONSUMES_NONE},
    {"math.exp", 1, 1, call_real, exp, CONSUMES_NONE},
    {"math.sin", 1, 1, call_real, sin, CONSUMES_NONE},
    {"math.cos", 1, 1, call_real, cos, CONSUMES_NONE},
    {"math.gcd", 0, SIZE_MAX, call_gcd, NULL, CONSUMES_NONE},
    {0},
};
