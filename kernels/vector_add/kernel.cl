// c = a + b. Each work-item adds PER_THREAD packs of WIDTH neighbouring elements.

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#if WIDTH == 1
#define LOAD(from) (*(from))
#define STORE(value, to) (*(to) = (value))
#else
#define LOAD(from) JOIN(vload, WIDTH)(0, from)
#define STORE(value, to) JOIN(vstore, WIDTH)(value, 0, to)
#endif

__kernel void vector_add(int n, __global const float *restrict a, __global const float *restrict b,
                         __global float *restrict c)
{
    const long start = (long)get_group_id(0) * BLOCK * PER_THREAD + get_local_id(0);
    for (int step = 0; step < PER_THREAD; step++) {
        const long first = (start + step * BLOCK) * WIDTH;
        if (first + WIDTH <= n) {
            STORE(LOAD(a + first) + LOAD(b + first), c + first);
        } else {
            for (long i = first; i < n; i++)
                c[i] = a[i] + b[i];
        }
    }
}
