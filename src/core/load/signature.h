/* Reads an entry's parameter list from its source, to find arguments that disagree with it. */
#pragma once

#include "core/problem/c_token.h"
#include "core/problem/problem.h"

/* One of the entry's declared parameters. */
struct formal {
    struct bytes text;
    bool is_pointer, is_local;
    int stars;
    struct bytes type_name; /* the first word that is no plain type or qualifier */
    bool is_plain;          /* then `type` holds, but for its sign */
    enum dtype type;
};

/* Reads up to the next comma or closing parenthesis; false if it may not be just one parameter. */
bool signature_read_formal(struct c_token *token, struct formal *formal);
/* Whether the word, like `const`, is neither a type nor a name. */
bool signature_is_qualifier(struct c_token token);
/* The signed dtype that the word names; -1 if it is no plain type. */
int signature_plain_type(struct c_token token);

/* Fails, as ERROR_INPUT, on a sure mismatch in number, in pointer against scalar, in a plain
 * type, or in a structure's layout. It sees through simple macros and typedefs; what it cannot read
 * passes. */
int signature_check(const struct problem *problem, const struct variant *variant,
                    struct error *error);
/* Its part for WGSL, which compares the types of buffers, and the places and types of scalars. */
int signature_check_wgsl(const struct problem *problem, const struct variant *variant,
                         struct error *error);
