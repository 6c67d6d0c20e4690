#include "worker/compile/input_versions.h"

#include <string.h>

static struct file_age age_of(struct input_versions *seen, const char *path)
{
    bool added;
    struct map_entry *entry = map_entry(&seen->places, path, strlen(path), &added);
    if (added) {
        entry->value = seen->ages.count;
        ARRAY_PUSH(seen->ages, file_age(path));
    }
    return seen->ages.items[entry->value];
}

const char *input_versions_find_changed(struct input_versions *seen,
                                        const struct compile_reply *reply)
{
    for (size_t i = 0; i < reply->input_count; i++)
        if (age_of(seen, reply->inputs[i].path).version != reply->inputs[i].version)
            return reply->inputs[i].path;
    return NULL;
}

/* The system's files are exempt, since a container or a diskless node writes them at each start. */
bool input_versions_allow_reuse(struct input_versions *seen, const struct compile_reply *reply)
{
    for (size_t i = 0; i < reply->input_count; i++) {
        const char *path = reply->inputs[i].path;
        if (age_of(seen, path).written > reply->began && !string_starts_with(path, "/usr/"))
            return false;
    }
    return !input_versions_find_changed(seen, reply);
}

void input_versions_free(struct input_versions *seen)
{
    map_free(&seen->places);
    free(seen->ages.items);
}
