#include "base/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct number_text number_format(double number)
{
    struct number_text out = {"nan"};
    if (isnan(number))
        return out;
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(out.text, sizeof out.text, "%.*g", digits, number);
        if (strtod(out.text, NULL) == number)
            break;
    }
    if (isfinite(number) && !strpbrk(out.text, ".e"))
        memcpy(out.text + strlen(out.text), ".0", sizeof ".0");
    return out;
}
