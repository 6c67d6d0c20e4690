__global__ void one(float *y)
{
    *y = 1;
}
