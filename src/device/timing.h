/* The one timing protocol, for every device; docs/measurement.md describes it. */
#pragma once

#include "device/rig.h"

/* Told before each stretch of work on a candidate, so that a crash or hang has a culprit. */
struct timing_observer {
    void (*running)(void *context, uint32_t candidate);
    void *context;
};

/* Gives an outcome for each candidate. The device's fault is cleared, unless it is fatal; then
 * the candidates that were not at fault are left as STATUS_INFRASTRUCTURE. */
void timing_execute(struct arena *arena, struct rig *rig, const struct execution *execution,
                    struct timing_observer observer, struct outcome *outcomes);
