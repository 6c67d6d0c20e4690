#include "worker/cache.h"

#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"

enum { LARGEST_ENTRY = 1 << 29 };

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

struct cache cache_open(const char *setting)
{
    const char *chosen = *setting ? setting : variable("LODE_CACHE");
    const char *base = variable("XDG_CACHE_HOME"), *home = variable("HOME");
    struct text folder = {0};
    if (chosen && strcmp(chosen, "off") != 0)
        text_add(&folder, chosen);
    else if (!chosen && base)
        text_printf(&folder, "%s/lode", base);
    else if (!chosen && home)
        text_printf(&folder, "%s/.cache/lode", home);
    return (struct cache){.folder = folder.data};
}

void cache_close(struct cache *cache)
{
    free(cache->folder);
    cache->folder = NULL;
}

static struct text entry_path(const struct cache *cache, struct digest key)
{
    struct digest_hex hex = digest_hex(key);
    struct text path = {0};
    text_printf(&path, "%s/%.2s/%s", cache->folder, hex.text, hex.text + 2);
    return path;
}

bool cache_get(const struct cache *cache, struct digest key, struct text *content)
{
    if (!cache->folder)
        return false;
    struct text path = entry_path(cache, key);
    struct error ignored;
    uint32_t checksum;
    bool found = file_read(path.data, LARGEST_ENTRY, content, &ignored) == 0 &&
                 content->size >= sizeof checksum;
    text_free(&path);
    if (!found)
        return false;
    memcpy(&checksum, content->data + content->size - sizeof checksum, sizeof checksum);
    text_resize(content, content->size - sizeof checksum);
    return checksum == checksum_of(text_bytes(content));
}

void cache_put(struct cache *cache, struct digest key, struct bytes content)
{
    if (!cache->folder)
        return;
    struct text path = entry_path(cache, key), entry = {0};
    uint32_t checksum = checksum_of(content);
    text_append(&entry, content.data, content.size);
    text_append(&entry, &checksum, sizeof checksum);
    struct error error;
    if (file_replace(path.data, text_bytes(&entry), &error) != 0 && !cache->warned) {
        log_warning("compiled kernels are not being cached: %s", error.message);
        cache->warned = true;
    }
    text_free(&entry);
    text_free(&path);
}
