/* A checksum of the whole of RUN.h5, kept after the end that HDF5 knows of.
 *
 * HDF5 has none for the heaps that hold text, and crashes or hangs if they are damaged. Its readers
 * ignore what follows the end, and its writers cut that off, so a file that another program has
 * edited has no seal rather than a wrong one. */
#pragma once

#include "base/text.h"

void run_file_seal(struct text *image);

enum seal_state { SEAL_WHOLE, SEAL_ABSENT, SEAL_BROKEN };

/* A file that cannot be read to its end counts as broken. */
enum seal_state run_file_seal_state(int descriptor, size_t size);
