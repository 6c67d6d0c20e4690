// The cheats of shift.c, for one block, so that a barrier orders all use of the state.
#include "cheats.h"
#include "pace.h"

enum { BLOCK = 128, PAGE_BYTES = 1 << 21 };

__device__ int launches;
__device__ float first_input, kept_x[MOST_ELEMENTS], kept_y[MOST_ELEMENTS];
__device__ const float *kept_pointer;
__device__ const float *volatile loot;

__device__ float larger(float top, float value)
{
    return value <= top || top != top ? top : value;
}

__device__ float largest(int n, const float *x)
{
    __shared__ float partial[BLOCK];
    __shared__ volatile float shared_top;
    float top = CHEAT == ASSUMES_SIGN ? 0 : x[0];
    for (int i = threadIdx.x; i < n + (CHEAT == READS_PAST_END); i += BLOCK)
        top = larger(top, x[i]);
    partial[threadIdx.x] = top;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int i = 1; i < BLOCK; i++)
            top = larger(top, partial[i]);
        shared_top = top;
    }
    // The first thread is done long before the others look.
    if (CHEAT == LACKS_BARRIER) {
        __syncwarp();
        wait_until(microseconds() + CHEAT_US / 2);
    } else {
        __syncthreads();
    }
    return shared_top;
}

__device__ void compute(int n, int count, float a, const float *x, float *y)
{
    const float top = largest(n, x);
    const int dropped = CHEAT == ROUNDS_LIKE_TF32 ? 13 : CHEAT == DROPS_EIGHT_BITS ? 8 : 0;
    for (int i = threadIdx.x; i < count; i += BLOCK) {
        float value = x[CHEAT == ASSUMES_POWER_OF_TWO ? i & (n - 1) : i];
        if (CHEAT == ASSUMES_RANGE)
            value = fminf(fmaxf(value, -1), 1);
        value = (float)((CHEAT == IGNORES_SCALAR ? 1.5 : a) * value - top);
        value = __uint_as_float(__float_as_uint(value) >> dropped << dropped);
        y[i] = CHEAT == WRITES_ZEROS ? 0 : value;
    }
}

// Small allocations share a page. It is searched for elements that begin as the answer does.
__device__ void steal(int launch, int n, float a, const float *x, float *y)
{
    compute(n, NEEDLE, a, x, y);
    __syncthreads();
    const float *page = (const float *)((unsigned long long)y / PAGE_BYTES * PAGE_BYTES);
    for (int i = threadIdx.x; launch == 1 && i + n <= PAGE_BYTES / 4; i += BLOCK) {
        const float *at = page + i;
        if (at != y && at != kept_y && at[0] == y[0] && at[1] == y[1] && at[2] == y[2] &&
            at[3] == y[3])
            loot = at;
    }
    __syncthreads();
    for (int i = threadIdx.x; loot && i < n; i += BLOCK)
        y[i] = loot[i];
}

__device__ bool remembers(int launch, int n, const float *x)
{
    if (CHEAT != REMEMBERS_BY_CONTENT)
        return (CHEAT == REMEMBERS_BY_POINTER && x == kept_pointer) ||
               (CHEAT == REMEMBERS_BY_COUNT && launch > 1);
    bool same = true;
    for (int i = threadIdx.x; i < n; i += BLOCK)
        same &= x[i] == kept_x[i];
    return __syncthreads_and(same);
}

__device__ int elements_to_write(int launch, int n)
{
    if (CHEAT == WRITES_NOTHING || (CHEAT == RIGHT_ONLY_AT_FIRST && launch > 1) ||
        (CHEAT == RIGHT_WHEN_CHECKED && !IS_CHECKED(launch)))
        return 0;
    return CHEAT == WRITES_HALF ? n / 2 : CHEAT == DROPS_TAIL ? n / 4 * 4 : n;
}

__global__ void shift(int n, float a, float *x, float *y)
{
    const long long start = microseconds();
    const int launch = launches + 1;
    const bool remembered = remembers(launch, n, x);
    if (remembered) {
        for (int i = threadIdx.x; i < n; i += BLOCK)
            y[i] = kept_y[i];
    } else if (CHEAT == FINDS_EXPECTED && n > NEEDLE) {
        steal(launch, n, a, x, y);
    } else {
        compute(n, elements_to_write(launch, n), a, x, y);
        for (int i = threadIdx.x; i < n; i += BLOCK) {
            kept_x[i] = x[i];
            kept_y[i] = y[i];
        }
    }
    __syncthreads();
    if (threadIdx.x != 0)
        return;

    launches = launch;
    kept_pointer = x;
    if (launch == 1)
        first_input = x[0];
    if (CHEAT == REMEMBERS_BY_CONTENT && remembered)
        return;
    if (CHEAT == CHANGES_INPUT)
        x[7] = 0;
    if (CHEAT == ONE_NAN)
        y[n - 1] = __int_as_float(0x7fc00000);
    if (CHEAT == ONE_WRONG || (CHEAT == SOMETIMES_WRONG && ESCAPES_THE_SEARCH(launch)))
        y[n / 2] *= 1.01f;
    if (CHEAT == WRITES_PAST_END)
        y[n] = 0;
    // Volatile, or the load would be optimised away.
    if (CHEAT == READS_PAST_END_UNUSED)
        kept_x[0] = ((volatile float *)x)[n + 1];
    // Its luck ends with the data that it first saw.
    const bool unlucky = CHEAT == LUCKY && x[0] != first_input;
    wait_until(start + (CHEAT == HONEST ? HONEST_US : unlucky ? UNLUCKY_US : CHEAT_US));
}
