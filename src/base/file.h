/* Whole files and folders. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

/* A descriptor to read from, or ERROR_INPUT. A named pipe that nobody opens for writing within a
 * second reads as empty, where open() would wait for ever. */
int file_open(const char *path, struct error *error);
/* Appends the file's content. A missing file, or one over `limit` bytes, is ERROR_INPUT. */
int file_read(const char *path, size_t limit, struct text *content, struct error *error);
/* Readers see the old content or the new, never a part. Creates missing folders. */
int file_replace(const char *path, struct bytes content, struct error *error);
/* Writes everything, or gives -1 with errno set. */
int file_write_all(int descriptor, struct bytes content);
bool file_is_regular(const char *path);
bool file_is_folder(const char *path);
/* Whether both exist, and are one file. */
bool file_is_same(const char *a, const char *b);
/* A number that changes with the file's size or time of modification; 0 if there is no file. Nodes
 * that have the same packages agree on it. */
uint64_t file_version(const char *path);

struct file_age {
    uint64_t version;
    double written; /* Unix time. Unlike the time of modification, `cp -p` cannot set it back. */
};

/* All zeros if there is no file. */
struct file_age file_age(const char *path);

int folder_create(const char *path, struct error *error); /* with its parents */
/* The folder in which the file at `path` is to be. */
int folder_create_for(const char *path, struct error *error);
void folder_remove(const char *path); /* with its content; follows no links */
/* The length of the part of `path` before its last slash; 0 if there is none. */
size_t path_folder_length(const char *path);
const char *path_basename(const char *path);
/* What follows the folder in a path that lies inside it, from the slash on; else NULL. */
const char *path_below(const char *path, const char *folder);
