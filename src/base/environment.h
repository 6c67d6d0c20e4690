/* Settings from environment variables. */
#pragma once

#include <stdint.h>

/* NULL if it is unset or empty. */
const char *environment_text(const char *name);
/* The bytes in a count of MiB; 0 if it is unset, and -1 if it is no such count. */
int64_t environment_size(const char *name);
