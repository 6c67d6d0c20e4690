/* The binary form of messages and journal records. One function describes a structure for both
 * directions: each call writes its field if the wire is a writer, and fills it if a reader.
 * A reader that meets damage sets `failed` and gives zeros and empty strings from then on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"
#include "base/text.h"

struct wire {
    struct text *out; /* NULL in a reader */
    struct bytes in;
    struct arena *arena; /* owns the strings and arrays that are read */
    bool failed;
};

struct wire wire_writer(struct text *out);
struct wire wire_reader(struct bytes in, struct arena *arena);
static inline bool wire_reading(const struct wire *wire)
{
    return !wire->out;
}

/* A number, a digest, or a structure of them that has no padding. */
#define WIRE(wire, field) wire_raw((wire), &(field), sizeof(field))
/* An enumeration whose values lie below `limit`. */
#define WIRE_ENUM(wire, field, limit) ((field) = wire_below((wire), (field), (limit)))
/* An array's length; a reader also allocates it. The caller then wires each item. */
#define WIRE_ARRAY(wire, items, count)                                                             \
    do {                                                                                           \
        void *allocated_ = wire_array((wire), &(count), sizeof *(items));                          \
        if (allocated_)                                                                            \
            (items) = allocated_;                                                                  \
    } while (0)

void wire_raw(struct wire *wire, void *data, size_t size);
unsigned wire_below(struct wire *wire, unsigned value, unsigned limit);
void *wire_array(struct wire *wire, size_t *count, size_t item_size);
void wire_bool(struct wire *wire, bool *flag);
/* Read bytes are followed by a NUL. A NULL string is written as an empty one. */
void wire_bytes(struct wire *wire, struct bytes *bytes);
void wire_string(struct wire *wire, const char **string);
void wire_strings(struct wire *wire, const char ***strings, size_t *count);
/* Like wire_string, but what is read is interned. */
void wire_name(struct wire *wire, const char **name);
