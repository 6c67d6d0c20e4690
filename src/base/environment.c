#include "base/environment.h"

#include <stdlib.h>

const char *environment_text(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

int64_t environment_size(const char *name)
{
    const char *text = environment_text(name);
    if (!text)
        return 0;
    char *end;
    int64_t mebibytes = strtoll(text, &end, 10);
    return !*end && mebibytes > 0 && mebibytes <= INT32_MAX ? mebibytes << 20 : -1;
}
