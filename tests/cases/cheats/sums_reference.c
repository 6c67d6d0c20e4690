#include "sums.h"

void sums(int rows, int n, const term *x, result *y)
{
    for (int row = 0; row < rows; row++) {
        double sum = 0;
        for (int i = 0; i < n; i++)
            sum += x[row * n + i];
        y[row] = narrow(sum);
    }
}
