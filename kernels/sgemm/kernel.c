/* C = alpha A B + beta C, row-major; A is m by k and B is k by n.
 *
 * A panel of B, DEPTH rows by VECTORS vectors of WIDTH elements, is copied to stay in cache. Tiles
 * of C, ROWS high and as wide as the panel, are summed against it in registers. */
#include <string.h>

enum { COLUMNS = VECTORS * WIDTH };

typedef float pack __attribute__((vector_size(WIDTH * sizeof(float))));

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

/* Rows past the last repeat it, which keeps the loops' bounds constant. */
static void multiply_tile(int rows, int depth, const float *a, size_t k, pack panel[][VECTORS],
                          float product[ROWS][COLUMNS])
{
    pack sum[ROWS][VECTORS] = {0};
    for (int z = 0; z < depth; z++)
        for (int i = 0; i < ROWS; i++)
            for (int j = 0; j < VECTORS; j++)
                sum[i][j] += a[smaller(i, rows - 1) * k + z] * panel[z][j];
    memcpy(product, sum, sizeof sum);
}

void sgemm(int m, int n, int k, float alpha, const float *a, const float *b, float beta, float *c)
{
    for (size_t i = 0; i < (size_t)m * n; i++)
        c[i] *= beta;

    for (int front = 0; front < k; front += DEPTH) {
        const int depth = smaller(DEPTH, k - front);
        for (int left = 0; left < n; left += COLUMNS) {
            const int columns = smaller(COLUMNS, n - left);
            pack panel[DEPTH][VECTORS] = {0};
            for (int z = 0; z < depth; z++)
                memcpy(panel[z], b + (size_t)(front + z) * n + left, columns * sizeof *b);

            for (int top = 0; top < m; top += ROWS) {
                const int rows = smaller(ROWS, m - top);
                float product[ROWS][COLUMNS];
                multiply_tile(rows, depth, a + (size_t)top * k + front, k, panel, product);
                for (int i = 0; i < rows; i++)
                    for (int j = 0; j < columns; j++)
                        c[(size_t)(top + i) * n + left + j] += alpha * product[i][j];
            }
        }
    }
}
