/* Names the programs that compile kernels, where those are not libraries. */
#pragma once

#include "core/device/device_info.h"

/* Returns the compiler of C, C++ or Fortran; NULL for any other language. */
const char *host_compiler_program(enum language language);
/* Returns the path of nvcc or hipcc; NULL if it is not installed. */
const char *offline_program(struct arena *arena, enum backend backend);
/* Returns the file that would compile the language here, which for Triton is Python; empty if
 * there is none. */
const char *compiler_file(struct arena *arena, enum language language, enum backend backend);
