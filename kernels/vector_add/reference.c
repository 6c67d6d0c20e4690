void vector_add(int n, const float *a, const float *b, float *c)
{
    for (int i = 0; i < n; i++)
        c[i] = (float)((double)a[i] + b[i]);
}
