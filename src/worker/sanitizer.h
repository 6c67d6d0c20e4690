/* Runs kernels under one of compute-sanitizer's tools, in an executor of their own. */
#pragma once

#include "worker/child.h"
#include "worker/sample.h"

struct sanitizer;

/* NULL if it is not installed, or the device is not CUDA's. The execution and the sample must
 * outlive it. */
struct sanitizer *sanitizer_start(const char *tool, const struct device_info *device,
                                  struct child_setup setup, const struct execution *execution,
                                  const struct sample *sample);
void sanitizer_free(struct sanitizer *sanitizer);
/* Never waits; true once it is over. */
bool sanitizer_advance(struct sanitizer *sanitizer);
void sanitizer_watch(const struct sanitizer *sanitizer, struct waiter *waiter);
/* Once it is over: what it found in the candidate, or NULL. */
const char *sanitizer_finding(const struct sanitizer *sanitizer, size_t candidate);
/* Why it could not judge; NULL if it could. */
const char *sanitizer_failure(const struct sanitizer *sanitizer);
