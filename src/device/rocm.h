/* Finds an installation of ROCm. */
#pragma once

#include "base/error.h"

/* ROCM_PATH, or the usual place. */
const char *rocm_root(void);
/* Loads a library, named as in "libhiprtc", of any version from 5 to 7. NULL on failure. */
void *rocm_open(const char *stem, struct error *error);
