#include "base/printable.h"

#include <stdint.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"

static bool is_shown(uint32_t code)
{
    if (code < 0xa0)
        return (code >= ' ' && code < 0x7f) || code == '\n' || code == '\t';
    bool directs = code == 0x61c || code == 0x200e || code == 0x200f ||
                   (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !directs;
}

void text_add_printable(struct text *out, const char *string)
{
    for (const char *at = string; *at;) {
        struct utf8_character character = utf8_decode(at, UTF8_LONGEST);
        size_t length = is_shown(character.code) ? character.length : 0;
        if (length)
            text_append(out, at, length);
        else if (at[0] != '\r' || at[1] != '\n')
            text_printf(out, "\\x%02x", (unsigned char)*at);
        at += length ? length : 1;
    }
}

/* GNU ld does not call its complaints errors. */
const char *message_first_error(const char *message)
{
    static const char *const marks[] = {"error:", "undefined reference to",
                                        "multiple definition of"};
    const char *first = NULL;
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const char *found = strstr(message, marks[i]);
        first = found && (!first || found < first) ? found : first;
    }
    return first;
}

struct bytes message_headline(const char *message)
{
    const char *start = message_first_error(message);
    start = start ? start : message;
    return (struct bytes){start, strcspn(start, "\r\n")};
}

void text_make_printable(struct text *text, size_t start)
{
    char *raw = memory_string(text_string(text) + start);
    text_resize(text, start);
    text_add_printable(text, raw);
    free(raw);
}
