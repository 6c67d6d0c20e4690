/* A hash table from byte strings to indices; all zeros is an empty one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct map_entry {
    const char *key; /* the map's own copy, followed by a NUL; it never moves */
    uint32_t key_size, hash;
    size_t value;
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
    struct arena keys;
};

/* The key's entry, added with value 0 if absent. Valid until the next addition. */
struct map_entry *map_entry(struct map *map, const void *key, size_t key_size, bool *added)
    __attribute__((returns_nonnull));
/* NULL if absent. */
struct map_entry *map_find(const struct map *map, const void *key, size_t key_size);
void map_free(struct map *map);
