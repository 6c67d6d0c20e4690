/* Finds a vendor's program. */
#pragma once

#include "base/memory.h"

/* Returns the first file of that name, in folders parted by colons, that access() allows in `mode`;
 * else NULL. */
const char *installed_in(struct arena *arena, const char *folders, const char *name, int mode);
/* Returns the file that a command of this name runs; NULL if the PATH has none. */
const char *installed_on_path(struct arena *arena, const char *name);
/* Looks on the PATH, then in bin/ of the folder that the environment variable names, or of
 * `usual_root` if that is not set. NULL if it is in none. */
const char *installed_program(struct arena *arena, const char *name, const char *root_variable,
                              const char *usual_root);
/* The same for one of CUDA's, whose folder sites name in several ways. */
const char *installed_cuda_program(struct arena *arena, const char *name);
