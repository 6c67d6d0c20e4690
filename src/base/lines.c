#include "base/lines.h"

#include <string.h>

const char *line_after(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line != '\0');
}

void lines_add_wrapped(struct text *out, const char *lead, const char *words, size_t width)
{
    text_add(out, lead);
    size_t indent = strlen(lead), column = indent;
    for (size_t gap = 0; *words; gap = strspn(words, " "), words += gap) {
        size_t length = strcspn(words, " ");
        if (column > indent && column + gap + length > width) {
            text_add(out, "\n");
            gap = indent;
            column = 0;
        }
        text_printf(out, "%*s%.*s", (int)gap, "", (int)length, words);
        column += gap + length;
        words += length;
    }
    text_add(out, "\n");
}

void lines_add_fence(struct text *out, const char *content)
{
    size_t length = 3;
    for (const char *at = content; (at = strchr(at, '`')); at += strspn(at, "`"))
        length = strspn(at, "`") >= length ? strspn(at, "`") + 1 : length;
    while (length--)
        text_add(out, "`");
}
