#include <stddef.h>

enum { STRIP = 256 };

/* Works on a strip of a row of C at once, which vectorises with no sum reordered. */
void sgemm(int m, int n, int k, float alpha, const float *a, const float *b, float beta, float *c)
{
    for (size_t y = 0; y < (size_t)m; y++) {
        for (int left = 0; left < n; left += STRIP) {
            const int count = n - left < STRIP ? n - left : STRIP;
            double sum[STRIP] = {0};
            for (size_t z = 0; z < (size_t)k; z++)
                for (int x = 0; x < count; x++)
                    sum[x] += (double)a[y * k + z] * b[z * n + left + x];
            float *strip = c + y * n + left;
            for (int x = 0; x < count; x++)
                strip[x] = (float)(alpha * sum[x] + (double)beta * strip[x]);
        }
    }
}
