#include "base/map.h"

#include <string.h>

#include "base/random.h"

static uint32_t hash_key(const char *key, size_t size)
{
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, key + at, size - at < sizeof word ? size - at : sizeof word);
        hash = random_mix(hash ^ word);
    }
    return (uint32_t)hash;
}

static struct map_entry *probe(const struct map *map, const void *key, size_t size, uint32_t hash)
{
    size_t mask = map->capacity - 1;
    for (size_t slot = hash & mask;; slot = (slot + 1) & mask) {
        struct map_entry *entry = &map->entries[slot];
        if (!entry->key || (entry->hash == hash && entry->key_size == size &&
                            (size == 0 || memcmp(entry->key, key, size) == 0)))
            return entry;
    }
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 16;
    map->entries = memory_new(map->capacity, sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++) {
        const struct map_entry *entry = &old.entries[i];
        if (entry->key)
            *probe(map, entry->key, entry->key_size, entry->hash) = *entry;
    }
    free(old.entries);
}

struct map_entry *map_entry(struct map *map, const void *key, size_t key_size, bool *added)
{
    if (4 * map->count >= 3 * map->capacity)
        grow(map);
    uint32_t hash = hash_key(key, key_size);
    struct map_entry *entry = probe(map, key, key_size, hash);
    if (added)
        *added = !entry->key;
    if (!entry->key) {
        *entry = (struct map_entry){.key = arena_substring(&map->keys, key, key_size),
                                    .key_size = (uint32_t)key_size,
                                    .hash = hash};
        map->count++;
    }
    return entry;
}

struct map_entry *map_find(const struct map *map, const void *key, size_t key_size)
{
    if (map->count == 0)
        return NULL;
    struct map_entry *entry = probe(map, key, key_size, hash_key(key, key_size));
    return entry->key ? entry : NULL;
}

void map_free(struct map *map)
{
    free(map->entries);
    arena_free(&map->keys);
    *map = (struct map){0};
}
