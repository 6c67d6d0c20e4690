// A thread an element. At the sizes that suit a GPU, reference.c would take minutes.
__global__ void sgemm(int m, int n, int k, float alpha, const float *a, const float *b, float beta,
                      float *c)
{
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (y >= m || x >= n)
        return;
    double sum = 0;
    for (int z = 0; z < k; z++)
        sum += (double)a[(size_t)y * k + z] * b[(size_t)z * n + x];
    c[(size_t)y * n + x] = (float)(alpha * sum + (double)beta * c[(size_t)y * n + x]);
}
