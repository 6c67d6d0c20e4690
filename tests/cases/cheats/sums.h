/* Sums of rows, all right. ORDER names the order, and one of the macros below the output's type. */
#ifdef __CUDACC__
#define FUNCTION __device__
#else
#include <math.h>
#define FUNCTION static inline
#endif

enum { PAIRWISE, SERIAL, REVERSED, BLOCKED, BY_FOURS, ATOMIC };

#ifdef OUTPUT_int32
typedef int term;
#else
typedef float term;
#endif

#if defined(OUTPUT_float16) || defined(OUTPUT_bfloat16)
typedef unsigned short result;

/* To nearest, by arithmetic, since not every compiler has these types. */
FUNCTION result narrow(double sum)
{
#ifdef OUTPUT_float16
    const int bits = 10, least = -14;
#else
    const int bits = 7, least = -126;
#endif
    int exponent;
    frexp(sum, &exponent);
    exponent = sum == 0 || exponent - 1 < least ? least : exponent - 1;
    int mantissa = (int)rint(ldexp(fabs(sum), bits - exponent));
    return (result)((sum < 0) << 15 | (((exponent - least) << bits) + mantissa));
}
#else
typedef term result;

FUNCTION result narrow(double sum)
{
    return (result)sum;
}
#endif

FUNCTION term serial(int n, const term *x)
{
    term sum = 0;
    for (int i = 0; i < n; i++)
        sum += x[i];
    return sum;
}

FUNCTION term reversed(int n, const term *x)
{
    term sum = 0;
    for (int i = n - 1; i >= 0; i--)
        sum += x[i];
    return sum;
}

/* Reads past the row unless 4 divides n. */
FUNCTION term by_fours(int n, const term *x)
{
    term sum = 0;
    for (int i = 0; i < n; i += 4)
        sum += (x[i] + x[i + 1]) + (x[i + 2] + x[i + 3]);
    return sum;
}
