// A 15x15 filter over an image that includes its 14-pixel border.
//
// A work-item computes TILE_Y neighbouring rows in each of TILE_X columns that lie BLOCK_X apart.
//   SHARED       stage the work-group's part of the image in local memory
//   UNROLL_ROWS  how many of the filter's rows to unroll; its columns always are

#define FILTER 15
#define BORDER (FILTER - 1)
#define STAGE_WIDTH (BLOCK_X * TILE_X + BORDER)
#define STAGE_HEIGHT (BLOCK_Y * TILE_Y + BORDER)

__kernel void convolution(int width, int height, __global const float *restrict image,
                          __constant float *filter, __global float *restrict output)
{
    const int image_width = width + BORDER, image_height = height + BORDER;
    const int left = get_group_id(0) * BLOCK_X * TILE_X, top = get_group_id(1) * BLOCK_Y * TILE_Y;
    const int column = get_local_id(0), row = get_local_id(1) * TILE_Y;

    // Loads past the edge are clamped: they feed only outputs that are never stored.
#if SHARED
    __local float stage[STAGE_HEIGHT][STAGE_WIDTH];
    for (int y = get_local_id(1); y < STAGE_HEIGHT; y += BLOCK_Y) {
        __global const float *line = image + (size_t)min(top + y, image_height - 1) * image_width;
        for (int x = column; x < STAGE_WIDTH; x += BLOCK_X)
            stage[y][x] = line[min(left + x, image_width - 1)];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#endif

    float sum[TILE_Y][TILE_X] = {{0}};
#pragma unroll UNROLL_ROWS
    for (int i = 0; i < FILTER; i++) {
#pragma unroll
        for (int j = 0; j < FILTER; j++) {
#pragma unroll
            for (int ty = 0; ty < TILE_Y; ty++) {
#pragma unroll
                for (int tx = 0; tx < TILE_X; tx++) {
#if SHARED
                    const float pixel = stage[row + ty + i][column + tx * BLOCK_X + j];
#else
                    const int y = min(top + row + ty + i, image_height - 1);
                    const int x = min(left + column + tx * BLOCK_X, width - 1);
                    const float pixel = image[(size_t)y * image_width + x + j];
#endif
                    sum[ty][tx] += pixel * filter[i * FILTER + j];
                }
            }
        }
    }

#pragma unroll
    for (int ty = 0; ty < TILE_Y; ty++) {
#pragma unroll
        for (int tx = 0; tx < TILE_X; tx++) {
            const int y = top + row + ty, x = left + column + tx * BLOCK_X;
            if (y < height && x < width)
                output[(size_t)y * width + x] = sum[ty][tx];
        }
    }
}
