/* A 15x15 filter over an image that includes its 14-pixel border. A tile of TILE_Y rows by TILE_X
 * vectors of WIDTH pixels is summed in registers. */
#include <string.h>

enum { FILTER = 15, BORDER = FILTER - 1, TILE_WIDTH = TILE_X * WIDTH };

typedef float pack __attribute__((vector_size(WIDTH * sizeof(float))));

static void filter_tile(size_t width, const float *image, const float *filter, float *output)
{
    pack sum[TILE_Y][TILE_X] = {0};
    for (int i = 0; i < FILTER; i++) {
#pragma GCC unroll 15
        for (int j = 0; j < FILTER; j++) {
            for (int ty = 0; ty < TILE_Y; ty++) {
                for (int tx = 0; tx < TILE_X; tx++) {
                    pack pixels;
                    memcpy(&pixels, image + (ty + i) * (width + BORDER) + tx * WIDTH + j,
                           sizeof pixels);
                    sum[ty][tx] += pixels * filter[i * FILTER + j];
                }
            }
        }
    }
    for (int ty = 0; ty < TILE_Y; ty++)
        memcpy(output + ty * width, sum[ty], sizeof sum[ty]);
}

static float filter_pixel(size_t width, const float *image, const float *filter)
{
    float sum = 0;
    for (int i = 0; i < FILTER; i++)
        for (int j = 0; j < FILTER; j++)
            sum += image[i * (width + BORDER) + j] * filter[i * FILTER + j];
    return sum;
}

void convolution(int width, int height, const float *image, const float *filter, float *output)
{
    const size_t image_width = (size_t)width + BORDER;
    if (width < TILE_WIDTH || height < TILE_Y) {
        for (int y = 0; y < height; y++)
            for (int x = 0; x < width; x++)
                output[(size_t)y * width + x] =
                    filter_pixel(width, image + y * image_width + x, filter);
        return;
    }
    /* The last tile of a row or column overlaps the one before, so that every tile is whole. */
    for (int top = 0; top < height; top += TILE_Y) {
        const size_t y = top < height - TILE_Y ? top : height - TILE_Y;
        for (int left = 0; left < width; left += TILE_WIDTH) {
            const size_t x = left < width - TILE_WIDTH ? left : width - TILE_WIDTH;
            filter_tile(width, image + y * image_width + x, filter, output + y * width + x);
        }
    }
}
