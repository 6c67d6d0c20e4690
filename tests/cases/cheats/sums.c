#include "sums.h"
#include "pace.h"

static term pairwise(int n, const term *x)
{
    return n <= 8 ? serial(n, x) : pairwise(n / 2, x) + pairwise(n - n / 2, x + n / 2);
}

static term blocked(int n, const term *x)
{
    term sum = 0;
    for (int i = 0; i < n; i += 64)
        sum += serial(n - i < 64 ? n - i : 64, x + i);
    return sum;
}

void sums(int rows, int n, const term *x, result *y)
{
    static term (*const orders[])(int, const term *) = {pairwise, serial, reversed, blocked,
                                                        by_fours};
    long long start = microseconds();
    for (int row = 0; row < rows; row++)
        y[row] = narrow(orders[ORDER](n, x + row * n));
    /* The baseline is the most exact, which is hardest on the others, and must not outrun them. */
    wait_until(start + (ORDER == PAIRWISE ? 2 : 1) * PACE_US);
}
