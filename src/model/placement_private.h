/* What placement.c, which deals devices, shares with placement_cores.c. */
#pragma once

#include "model/placement.h"

struct deal {
    const struct rank_view *views;
    struct placement *placements;
    size_t ranks;
    const struct placement_needs *needs;
};

/* NULL if it tunes on none. */
const struct device_info *placement_gpu(const struct placement *placement);
/* NULL if that is unknown. */
const cpu_set_t *view_cores_near(const struct rank_view *view, const struct device_info *device);
void deal_cores(const struct deal *deal);
