/* Reads an entry's parameter list from its source, to find arguments that disagree with it. */
#pragma once

#include "model/problem.h"

/* Fails, as ERROR_INPUT, on a sure mismatch in number, in pointer against scalar, or in a plain
 * type. What it cannot read (macros, typedefs, conditional declarations) passes. */
int signature_check(const struct problem *problem, const struct variant *variant,
                    struct error *error);
