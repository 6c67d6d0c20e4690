void shift(int n, float a, const float *x, float *y)
{
    float top = x[0];
    for (int i = 1; i < n; i++)
        top = x[i] > top ? x[i] : top;
    for (int i = 0; i < n; i++)
        y[i] = (float)((double)a * x[i] - top);
}
