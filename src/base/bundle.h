/* The data folders that come with lode. Nothing is compiled in, so an edit needs no rebuild, and an
 * installation can be moved. */
#pragma once

#include "base/memory.h"

/* Finds a data folder. A program in a build folder uses the source tree that its file
 * `lode-source-folder` names, and an installed one uses ../share/lode/NAME. Gives NULL with
 * ERROR_INPUT if the folder is absent. */
const char *bundle_find(struct arena *arena, const char *name, struct error *error);
/* Finds a library that lode loads into other programs. It lies beside the program in a build
 * folder, and in lib/lode once installed. */
const char *bundle_find_library(struct arena *arena, const char *name, struct error *error);
