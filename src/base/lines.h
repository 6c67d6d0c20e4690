/* Stepping through lines of text, and filling them. */
#pragma once

#include "base/text.h"

/* The start of the next line, or the string's NUL. */
const char *line_after(const char *line);
/* Appends a Markdown fence that nothing in `content` can close. */
void lines_add_fence(struct text *out, const char *content);
/* Appends `lead`, then the words, in whole lines of at most `width` bytes where spaces allow.
 * Further lines are indented as far as the lead. */
void lines_add_wrapped(struct text *out, const char *lead, const char *words, size_t width);
