/* c = a + b, in steps of UNROLL vectors of WIDTH elements. */
#include <string.h>

typedef float pack __attribute__((vector_size(WIDTH * sizeof(float))));

void vector_add(int n, const float *restrict a, const float *restrict b, float *restrict c)
{
    int i = 0;
    for (; n - i >= WIDTH * UNROLL; i += WIDTH * UNROLL) {
        for (int at = 0; at < WIDTH * UNROLL; at += WIDTH) {
            pack sum, other;
            memcpy(&sum, a + i + at, sizeof sum);
            memcpy(&other, b + i + at, sizeof other);
            sum += other;
            memcpy(c + i + at, &sum, sizeof sum);
        }
    }
    for (; i < n; i++)
        c[i] = a[i] + b[i];
}
