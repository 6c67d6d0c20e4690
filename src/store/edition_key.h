/* The key, in a map, of the files that one edition of a compilation was built from. */
#pragma once

#include "base/digest.h"

struct edition_key {
    struct digest compilation;
    uint32_t edition;
};

/* Takes a study's row or an input's. */
#define EDITION_KEY(row) ((struct edition_key){(row)->compilation, (row)->edition})
