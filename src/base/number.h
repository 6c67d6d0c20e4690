/* Numbers as text. lode never calls setlocale, so these are the same everywhere. */
#pragma once

struct number_text {
    char text[32];
};

/* Few digits that read back exactly, always with a point or an exponent: 2.0, 0.1, 1e-07.
 * The rest are "inf", "-inf" and "nan". */
struct number_text number_format(double number);
