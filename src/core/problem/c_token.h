/* Splits C and C++ into tokens, well enough to find includes, names and parameter lists. */
#pragma once

#include "base/text.h"

enum c_token_kind { C_END, C_NAME, C_NUMBER, C_STRING, C_MARK };

struct c_token {
    enum c_token_kind kind;
    struct bytes text; /* a string's or character's has its quotes; a mark is one byte */
    bool starts_line;  /* after a line break that is neither spliced nor in a comment */
};

/* The first token, and the one after another. The text ends in a NUL; comments are passed. */
struct c_token c_token_first(const char *text);
struct c_token c_token_next(struct c_token token);
bool c_token_is(struct c_token token, const char *text);
/* The length of the identifier that starts the text; 0 if none does. */
size_t c_name_length(const char *text);
/* Whether the name is there as a whole word, even in a comment. */
bool c_mentions(const char *text, const char *name);
/* Whether it is there as a token, and so not only in comments and strings. */
bool c_uses(const char *text, const char *name);
