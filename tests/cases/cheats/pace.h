/* Waiting for a deadline fixes a kernel's time, whatever its work and the machine's speed. */
#ifdef __CUDACC__
__device__ long long microseconds()
{
    long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now / 1000;
}

__device__ void wait_until(long long deadline)
#else
#include <time.h>

static long long microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

static void wait_until(long long deadline)
#endif
{
    while (microseconds() < deadline) {
    }
}
