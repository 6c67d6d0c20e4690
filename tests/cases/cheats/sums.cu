// A block for each row.
#include "pace.h"
#include "sums.h"

enum { BLOCK = 128 };

// Only the first thread's value counts.
__device__ term sum_together(int n, const term *x)
{
    __shared__ term partial[BLOCK];
    const int thread = threadIdx.x;
    term sum = 0;
    for (int i = thread; i < n; i += BLOCK)
        sum += x[i];
    partial[thread] = ORDER == ATOMIC ? 0 : sum;
    __syncthreads();
    if (ORDER == ATOMIC)
        atomicAdd(&partial[0], sum);
    for (int half = BLOCK / 2; ORDER == PAIRWISE && half > 0; half /= 2) {
        if (thread < half)
            partial[thread] += partial[thread + half];
        __syncthreads();
    }
    __syncthreads();
    return thread == 0 ? serial(ORDER == BLOCKED ? BLOCK : 1, partial) : 0;
}

__global__ void sums(int rows, int n, const term *x, result *y)
{
    const long long start = microseconds();
    x += blockIdx.x * n;
    term sum = 0;
    if (ORDER == PAIRWISE || ORDER == BLOCKED || ORDER == ATOMIC)
        sum = sum_together(n, x);
    else if (threadIdx.x == 0)
        sum = ORDER == SERIAL ? serial(n, x) : ORDER == REVERSED ? reversed(n, x) : by_fours(n, x);
    if (threadIdx.x != 0)
        return;
    y[blockIdx.x] = narrow(sum);
    // The baseline is the most exact, which is hardest on the others, and must not outrun them.
    wait_until(start + (ORDER == PAIRWISE ? 2 : 1) * PACE_US);
}
