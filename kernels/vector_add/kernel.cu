// c = a + b. Each thread adds PER_THREAD packs of WIDTH neighbouring elements.

// The alignment lets the compiler move a pack with one instruction.
struct alignas(WIDTH * sizeof(float)) Pack {
    float lane[WIDTH];
};

__global__ void __launch_bounds__(BLOCK)
    vector_add(int n, const float *__restrict__ a, const float *__restrict__ b,
               float *__restrict__ c)
{
    const long long start = (long long)blockIdx.x * BLOCK * PER_THREAD + threadIdx.x;
#pragma unroll
    for (int step = 0; step < PER_THREAD; step++) {
        const long long first = (start + step * BLOCK) * WIDTH;
        if (first + WIDTH <= n) {
            Pack sum = *reinterpret_cast<const Pack *>(a + first);
            const Pack other = *reinterpret_cast<const Pack *>(b + first);
#pragma unroll
            for (int i = 0; i < WIDTH; i++)
                sum.lane[i] += other.lane[i];
            *reinterpret_cast<Pack *>(c + first) = sum;
        } else {
#pragma unroll
            for (int i = 0; i < WIDTH - 1; i++)
                if (first + i < n)
                    c[first + i] = a[first + i] + b[first + i];
        }
    }
}
