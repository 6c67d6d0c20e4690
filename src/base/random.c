#include "base/random.h"

#include <math.h>

uint64_t random_below(struct random *random, uint64_t bound)
{
    uint64_t biased = -bound % bound;
    for (;;) {
        uint64_t bits = random_bits(random);
        if (bits >= biased)
            return bits % bound;
    }
}

double random_normal(struct random *random)
{
    double radius = sqrt(-2 * log(1 - random_uniform(random)));
    return radius * cos(2 * M_PI * random_uniform(random));
}

void random_shuffle(struct random *random, size_t *items, size_t count)
{
    for (; count > 1; count--) {
        size_t other = random_below(random, count), item = items[other];
        items[other] = items[count - 1];
        items[count - 1] = item;
    }
}
