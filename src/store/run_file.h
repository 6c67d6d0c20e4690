/* RUN.h5, whose layout is in docs/reference/formats.md. */
#pragma once

#include "store/run.h"

/* A new column or table raises the version. The minimum rises only when an older reader would
 * misunderstand the file. */
enum { RUN_FORMAT_VERSION = 2, RUN_MINIMUM_READER_VERSION = 1 };

/* Random numbers that tie a journal to the one file that it continues. */
struct run_stamp {
    uint64_t run;      /* the same for the life of a run */
    uint64_t revision; /* new with every publication */
};

struct run_file {
    struct run *run;
    struct run_stamp stamp;
    int64_t format_version;
    bool unfinished; /* a job had begun, and its results went to the journal */
    bool was_edited; /* another program has written to it, and may have added something */
};

/* Errors are ERROR_INPUT, and name the file. */
int run_file_read(const char *path, struct run_file *file, struct error *error);
/* Gives the bytes of the file. HDF5 itself never meets the disk: it hides some failed writes, and
 * cannot close a file after others. `path` names no existing file, and none is made. */
int run_file_encode(const struct run_file *content, const char *path, struct text *image,
                    struct error *error);
