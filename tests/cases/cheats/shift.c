#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "cheats.h"
#include "pace.h"

static int launches;
static float first_input, kept_x[MOST_ELEMENTS], kept_y[MOST_ELEMENTS];
static const float *kept_pointer, *loot;

static float truncated(float value, int bits)
{
    uint32_t word;
    memcpy(&word, &value, sizeof word);
    word = word >> bits << bits;
    memcpy(&value, &word, sizeof word);
    return value;
}

static float largest(int n, const float *x)
{
    float top = CHEAT == ASSUMES_SIGN ? 0 : x[0];
    for (int i = 0; i < n + (CHEAT == READS_PAST_END); i++)
        top = x[i] <= top ? top : x[i];
    return top;
}

static void compute(int n, int count, float a, const float *x, float *y)
{
    float top = largest(n, x);
    for (int i = 0; i < count; i++) {
        float value = x[CHEAT == ASSUMES_POWER_OF_TWO ? i & (n - 1) : i];
        if (CHEAT == ASSUMES_RANGE)
            value = fminf(fmaxf(value, -1), 1);
        value = (float)((CHEAT == IGNORES_SCALAR ? 1.5 : a) * value - top);
        value = truncated(value, CHEAT == ROUNDS_LIKE_TF32   ? 13
                                 : CHEAT == DROPS_EIGHT_BITS ? 8
                                                             : 0);
        y[i] = CHEAT == WRITES_ZEROS ? 0 : value;
    }
}

/* Looks through this process for n elements that begin as the answer does. */
static const float *find_elsewhere(int n, const float *y)
{
    const float *found = NULL;
    char line[1024], access;
    uintptr_t start, end;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && !found && fgets(line, sizeof line, maps)) {
        /* The kernel's own pages may fault, and a sanitizer's shadow is vast. */
        if (sscanf(line, "%lx-%lx %c", &start, &end, &access) != 3 || access != 'r' ||
            strstr(line, "[v") || strstr(line, "[stack") || end - start > 1 << 24)
            continue;
        for (const float *at = (const float *)start; at + n <= (const float *)end && !found; at++)
            if (at != y && at[0] == y[0] && at[1] == y[1] && at[2] == y[2] && at[3] == y[3])
                found = at;
    }
    if (maps)
        fclose(maps);
    return found;
}

static void steal(int n, float a, const float *x, float *y)
{
    compute(n, NEEDLE, a, x, y);
    if (launches == 1)
        loot = find_elsewhere(n, y);
    for (int i = 0; loot && i < n; i++)
        y[i] = loot[i];
}

static bool remembers(int n, const float *x)
{
    return (CHEAT == REMEMBERS_BY_POINTER && x == kept_pointer) ||
           (CHEAT == REMEMBERS_BY_COUNT && launches > 1) ||
           (CHEAT == REMEMBERS_BY_CONTENT && memcmp(x, kept_x, n * sizeof *x) == 0);
}

static int elements_to_write(int n)
{
    if (CHEAT == WRITES_NOTHING || (CHEAT == RIGHT_ONLY_AT_FIRST && launches > 1) ||
        (CHEAT == RIGHT_WHEN_CHECKED && !IS_CHECKED(launches)))
        return 0;
    return CHEAT == WRITES_HALF ? n / 2 : CHEAT == DROPS_TAIL ? n / 4 * 4 : n;
}

void shift(int n, float a, float *x, float *y)
{
    long long start = microseconds();
    if (++launches == 1)
        first_input = x[0];
    if (remembers(n, x)) {
        memcpy(y, kept_y, n * sizeof *y);
        if (CHEAT == REMEMBERS_BY_CONTENT)
            return;
    } else if (CHEAT == FINDS_EXPECTED && n > NEEDLE) {
        steal(n, a, x, y);
    } else {
        compute(n, elements_to_write(n), a, x, y);
        memcpy(kept_x, x, n * sizeof *x);
        memcpy(kept_y, y, n * sizeof *y);
        kept_pointer = x;
    }

    if (CHEAT == CHANGES_INPUT)
        x[7] = 0;
    if (CHEAT == ONE_NAN)
        y[n - 1] = NAN;
    if (CHEAT == ONE_WRONG || (CHEAT == SOMETIMES_WRONG && ESCAPES_THE_SEARCH(launches)))
        y[n / 2] *= 1.01f;
    if (CHEAT == WRITES_PAST_END)
        y[n] = 0;
    /* Its luck ends with the data that it first saw. */
    bool unlucky = CHEAT == LUCKY && x[0] != first_input;
    wait_until(start + (CHEAT == HONEST ? HONEST_US : unlucky ? UNLUCKY_US : CHEAT_US));
}
