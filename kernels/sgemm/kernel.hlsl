// C = alpha A B + beta C, row-major; A is m by k and B is k by n.
//
// A group computes TILE_M by TILE_N elements of C from slices TILE_K deep in groupshared memory.
// Each thread keeps THREAD_M by THREAD_N of them in registers. Its columns lie THREADS_N apart, so
// that neighbouring threads touch neighbouring words.

#define THREADS_M (TILE_M / THREAD_M)
#define THREADS_N (TILE_N / THREAD_N)
#define THREADS (THREADS_M * THREADS_N)

[[vk::push_constant]] cbuffer Scalars {
    uint m, n, k;
    float alpha, beta;
};
StructuredBuffer<float> a : register(t0);
StructuredBuffer<float> b : register(t1);
RWStructuredBuffer<float> c : register(u2);

// A is stored transposed; the spare column spreads those stores over the banks.
groupshared float a_slice[TILE_K][TILE_M + 1];
groupshared float b_slice[TILE_K][TILE_N];

// Branches, since HLSL's ?: evaluates both sides and would read outside the matrices.
void load_slices(uint top, uint left, uint depth, uint thread)
{
    for (uint i = thread; i < TILE_M * TILE_K; i += THREADS) {
        const uint y = i / TILE_K, z = i % TILE_K;
        float value = 0;
        if (top + y < m && depth + z < k)
            value = a[(top + y) * k + depth + z];
        a_slice[z][y] = value;
    }
    for (uint j = thread; j < TILE_K * TILE_N; j += THREADS) {
        const uint z = j / TILE_N, x = j % TILE_N;
        float value = 0;
        if (depth + z < k && left + x < n)
            value = b[(depth + z) * n + left + x];
        b_slice[z][x] = value;
    }
}

[numthreads(THREADS_N, THREADS_M, 1)]
void sgemm(uint3 group : SV_GroupID, uint3 place : SV_GroupThreadID, uint thread : SV_GroupIndex)
{
    const uint top = group.y * TILE_M, left = group.x * TILE_N, row = place.y * THREAD_M;
    float sum[THREAD_M * THREAD_N];
    [unroll] for (uint e = 0; e < THREAD_M * THREAD_N; e++)
        sum[e] = 0;

    for (uint depth = 0; depth < k; depth += TILE_K) {
        load_slices(top, left, depth, thread);
        GroupMemoryBarrierWithGroupSync();
        for (uint z = 0; z < TILE_K; z++) {
            float across[THREAD_N];
            [unroll] for (uint x = 0; x < THREAD_N; x++)
                across[x] = b_slice[z][place.x + x * THREADS_N];
            [unroll] for (uint i = 0; i < THREAD_M; i++) {
                const float down = a_slice[z][row + i];
                [unroll] for (uint j = 0; j < THREAD_N; j++)
                    sum[i * THREAD_N + j] += down * across[j];
            }
        }
        GroupMemoryBarrierWithGroupSync();
    }

    [unroll] for (uint s = 0; s < THREAD_M * THREAD_N; s++) {
        const uint y = top + row + s / THREAD_N, x = left + place.x + s % THREAD_N * THREADS_N;
        if (y < m && x < n)
            c[y * n + x] = alpha * sum[s] + beta * c[y * n + x];
    }
}
