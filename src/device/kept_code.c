#include "device/kept_code.h"

#include <string.h>

struct kept {
    struct text code;
    void *handle;
    void (*unload)(struct device *device, void *handle);
};

static ARRAY(struct kept) all;
static bool is_keeping;

void kept_code_begin(struct device *device, bool keeps)
{
    is_keeping = keeps;
    while (!keeps && all.count) {
        struct kept *kept = &all.items[--all.count];
        kept->unload(device, kept->handle);
        text_free(&kept->code);
    }
}

void *kept_code_find(struct bytes code)
{
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].code.size == code.size &&
            memcmp(all.items[i].code.data, code.data, code.size) == 0)
            return all.items[i].handle;
    return NULL;
}

bool kept_code_add(struct bytes code, void *handle, void (*unload)(struct device *, void *handle))
{
    if (!is_keeping)
        return false;
    struct kept kept = {.handle = handle, .unload = unload};
    text_append(&kept.code, code.data, code.size);
    ARRAY_PUSH(all, kept);
    return true;
}
