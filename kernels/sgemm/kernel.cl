// C = alpha A B + beta C, row-major; A is m by k and B is k by n.
//
// A work-group computes TILE_M by TILE_N elements of C from slices TILE_K deep in local memory.
// Each work-item keeps THREAD_M by THREAD_N neighbouring elements in registers.

#define THREADS_M (TILE_M / THREAD_M)
#define THREADS_N (TILE_N / THREAD_N)
#define THREADS (THREADS_M * THREADS_N)

__kernel void sgemm(int m, int n, int k, float alpha, __global const float *restrict a,
                    __global const float *restrict b, float beta, __global float *restrict c)
{
    __local float a_slice[TILE_K][TILE_M];
    __local float b_slice[TILE_K][TILE_N];
    const int top = get_group_id(1) * TILE_M, left = get_group_id(0) * TILE_N;
    const int row = get_local_id(1) * THREAD_M, column = get_local_id(0) * THREAD_N;
    const int thread = get_local_id(1) * THREADS_N + get_local_id(0);

    float sum[THREAD_M][THREAD_N] = {{0}};
    for (int depth = 0; depth < k; depth += TILE_K) {
        for (int at = thread; at < TILE_M * TILE_K; at += THREADS) {
            const int y = at / TILE_K, z = at % TILE_K;
            a_slice[z][y] =
                top + y < m && depth + z < k ? a[(size_t)(top + y) * k + depth + z] : 0.0f;
        }
        for (int at = thread; at < TILE_K * TILE_N; at += THREADS) {
            const int z = at / TILE_N, x = at % TILE_N;
            b_slice[z][x] =
                depth + z < k && left + x < n ? b[(size_t)(depth + z) * n + left + x] : 0.0f;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        for (int z = 0; z < TILE_K; z++) {
#pragma unroll
            for (int i = 0; i < THREAD_M; i++) {
#pragma unroll
                for (int j = 0; j < THREAD_N; j++)
                    sum[i][j] += a_slice[z][row + i] * b_slice[z][column + j];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    for (int i = 0; i < THREAD_M; i++) {
        for (int j = 0; j < THREAD_N; j++) {
            const int y = top + row + i, x = left + column + j;
            if (y < m && x < n)
                c[(size_t)y * n + x] = alpha * sum[i][j] + beta * c[(size_t)y * n + x];
        }
    }
}
