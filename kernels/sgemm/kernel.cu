// C = alpha A B + beta C, row-major; A is m by k and B is k by n.
//
// A block computes TILE_M by TILE_N elements of C from slices TILE_K deep in shared memory. Each
// thread keeps THREAD_M by THREAD_N of them in registers, in runs of up to four neighbours, so that
// it reads a run with one instruction and a warp reads without bank conflicts.
//   PADDING  pad the slice of A, which is stored transposed

constexpr int THREADS_M = TILE_M / THREAD_M, THREADS_N = TILE_N / THREAD_N;
constexpr int THREADS = THREADS_M * THREADS_N;

// The place in the tile of a thread's i-th row or column.
template <int PER_THREAD, int THREAD_COUNT> __device__ __forceinline__ int place(int thread, int i)
{
    constexpr int RUN = PER_THREAD < 4 ? PER_THREAD : 4;
    return (i / RUN * THREAD_COUNT + thread) * RUN + i % RUN;
}

__global__ void __launch_bounds__(THREADS)
    sgemm(int m, int n, int k, float alpha, const float *__restrict__ a,
          const float *__restrict__ b, float beta, float *__restrict__ c)
{
    __shared__ __align__(16) float a_slice[TILE_K][TILE_M + PADDING];
    __shared__ __align__(16) float b_slice[TILE_K][TILE_N];
    const int top = blockIdx.y * TILE_M, left = blockIdx.x * TILE_N;
    const int thread = threadIdx.y * THREADS_N + threadIdx.x;

    float sum[THREAD_M][THREAD_N] = {};
    for (int depth = 0; depth < k; depth += TILE_K) {
#pragma unroll
        for (int first = 0; first < TILE_M * TILE_K; first += THREADS) {
            const int y = (first + thread) / TILE_K, z = (first + thread) % TILE_K;
            if (first + THREADS <= TILE_M * TILE_K || y < TILE_M)
                a_slice[z][y] =
                    top + y < m && depth + z < k ? a[(size_t)(top + y) * k + depth + z] : 0.0f;
        }
#pragma unroll
        for (int first = 0; first < TILE_K * TILE_N; first += THREADS) {
            const int z = (first + thread) / TILE_N, x = (first + thread) % TILE_N;
            if (first + THREADS <= TILE_K * TILE_N || z < TILE_K)
                b_slice[z][x] =
                    depth + z < k && left + x < n ? b[(size_t)(depth + z) * n + left + x] : 0.0f;
        }
        __syncthreads();

#pragma unroll
        for (int z = 0; z < TILE_K; z++) {
#pragma unroll
            for (int i = 0; i < THREAD_M; i++) {
#pragma unroll
                for (int j = 0; j < THREAD_N; j++)
                    sum[i][j] += a_slice[z][place<THREAD_M, THREADS_M>(threadIdx.y, i)] *
                                 b_slice[z][place<THREAD_N, THREADS_N>(threadIdx.x, j)];
            }
        }
        __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < THREAD_M; i++) {
#pragma unroll
        for (int j = 0; j < THREAD_N; j++) {
            const int y = top + place<THREAD_M, THREADS_M>(threadIdx.y, i);
            const int x = left + place<THREAD_N, THREADS_N>(threadIdx.x, j);
            if (y < m && x < n)
                c[(size_t)y * n + x] = alpha * sum[i][j] + beta * c[(size_t)y * n + x];
        }
    }
}
