/* A trace lists the files outside the worker's scratch folder that a repository's command has read,
 * run or failed to find. All the command's processes map one file, which TRACE_VARIABLE names, and
 * src/trace adds to it from within each. */
#pragma once

#include <stdint.h>

#define TRACE_LIBRARY "liblode-trace.so"
#define TRACE_VARIABLE "LODE_TRACE"

/* An entry is a letter, the file_version in hexadecimal, the absolute path and a NUL. A process
 * that is killed may leave an entry unfinished. A name is a path that was resolved, or a folder
 * that was entered: if it has a link in it, what it leads to may later be read under another path.
 */
enum { TRACE_READ = 'R', TRACE_RUN = 'X', TRACE_NAME = 'N', TRACE_VERSION_DIGITS = 16 };

/* Misses and names are each counted apart from files, since a compiler with many include folders
 * misses far more files than it reads. */
enum { MOST_TRACED_FILES = 40000, MOST_TRACED_OTHERS = 10000 };

struct trace_file {
    _Atomic uint32_t used, files, misses, names;
    char scratch[2][4096];          /* as it is named, and its real path */
    _Atomic uint64_t seen[1 << 17]; /* an open hash table of the entries */
    char entries[6 << 20];
};
