// A 15x15 filter over an image that includes its 14-pixel border.
//
// A thread computes TILE_Y neighbouring rows, which share most of their loads, in each of TILE_X
// columns that lie BLOCK_X apart, so that a warp's loads coalesce.
//   SHARED     stage the block's part of the image in shared memory
//   PADDING    pad its rows against bank conflicts in warps that span two rows of threads
//   READ_ONLY  load the image through the read-only data cache

constexpr int FILTER = 15;
constexpr int BORDER = FILTER - 1;
constexpr int STAGE_WIDTH = BLOCK_X * TILE_X + BORDER;
constexpr int STAGE_HEIGHT = BLOCK_Y * TILE_Y + BORDER;

// With this remainder, TILE_Y rows span an odd multiple of 16 banks.
constexpr int PITCH_REMAINDER = 16 / (TILE_Y & -TILE_Y);
constexpr int PITCH = STAGE_WIDTH + (PADDING ? (PITCH_REMAINDER - STAGE_WIDTH) & 31 : 0);

__constant__ float weights[FILTER * FILTER];

__device__ __forceinline__ float load(const float *pixel)
{
    return READ_ONLY ? __ldg(pixel) : *pixel;
}

__global__ void __launch_bounds__(BLOCK_X * BLOCK_Y)
    convolution(int width, int height, const float *image, float *output)
{
    const int image_width = width + BORDER, image_height = height + BORDER;
    const int left = blockIdx.x * BLOCK_X * TILE_X, top = blockIdx.y * BLOCK_Y * TILE_Y;
    const int column = threadIdx.x, row = threadIdx.y * TILE_Y;

    // Loads past the edge are clamped: they feed only outputs that are never stored.
#if SHARED
    __shared__ float stage[STAGE_HEIGHT][PITCH];
    for (int y = threadIdx.y; y < STAGE_HEIGHT; y += BLOCK_Y) {
        const float *line = image + (size_t)min(top + y, image_height - 1) * image_width;
        for (int x = threadIdx.x; x < STAGE_WIDTH; x += BLOCK_X)
            stage[y][x] = load(line + min(left + x, image_width - 1));
    }
    __syncthreads();
#endif

    float sum[TILE_Y][TILE_X] = {};
#pragma unroll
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
                    const float pixel = load(image + (size_t)y * image_width + x + j);
#endif
                    sum[ty][tx] += pixel * weights[i * FILTER + j];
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
