/* Other people's text, for a terminal. */
#pragma once

#include "base/text.h"

/* Appends `string`, with control characters (but newline and tab), direction marks and bytes that
 * are not UTF-8 written as \xNN. A carriage return before a newline is dropped. */
void text_add_printable(struct text *out, const char *string);
/* The same, in place, for what follows the first `start` bytes. */
void text_make_printable(struct text *text, size_t start);
/* Where a compiler's or a linker's first error begins; NULL if there is none. */
const char *message_first_error(const char *message);
/* A failure's message in one line: a compiler's first error, or else the first line. */
struct bytes message_headline(const char *message);
