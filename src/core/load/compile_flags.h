/* Takes from an application's own compiler command what decides a kernel's code. */
#pragma once

#include "base/memory.h"

struct compile_flags {
    size_t option_count, folder_count;
    const char **options; /* macros, the language's version, optimisation and arithmetic */
    const char **folders; /* of headers; absolute, and without the GPU toolkit's own */
};

/* Splits a line as sh does, but expands nothing. The list ends with NULL. */
const char **command_words(struct arena *arena, const char *line);
/* `words` begins with the compiler and ends with NULL, and `folder` is where it ran. Files of
 * options, such as CMake writes, are read. */
struct compile_flags compile_flags_of(struct arena *arena, const char *const *words,
                                      const char *folder);
/* The name of the macro, if the option defines it as what looks like a secret; else NULL. */
const char *compile_flag_secret_macro(struct arena *arena, const char *option);
