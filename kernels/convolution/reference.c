#include <stddef.h>

enum { FILTER = 15, BORDER = FILTER - 1, STRIP = 256 };

/* Works on a strip of outputs at once, which vectorises with no sum reordered. */
void convolution(int width, int height, const float *image, const float *filter, float *output)
{
#pragma omp parallel for
    for (int y = 0; y < height; y++) {
        for (int left = 0; left < width; left += STRIP) {
            const int count = width - left < STRIP ? width - left : STRIP;
            double sum[STRIP] = {0}, line[STRIP + BORDER];
            for (int i = 0; i < FILTER; i++) {
                for (int x = 0; x < count + BORDER; x++)
                    line[x] = image[(size_t)(y + i) * (width + BORDER) + left + x];
                for (int x = 0; x < count; x++)
                    for (int j = 0; j < FILTER; j++)
                        sum[x] += line[x + j] * filter[i * FILTER + j];
            }
            for (int x = 0; x < count; x++)
                output[(size_t)y * width + left + x] = (float)sum[x];
        }
    }
}
