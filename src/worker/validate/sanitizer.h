/* Runs kernels under one of compute-sanitizer's tools, in an executor of their own. */
#pragma once

#include "worker/data/test_data.h"
#include "worker/node/child.h"

struct sanitizer;

enum { SANITIZER_MEMORY, SANITIZER_RACES, SANITIZER_COUNT };

extern const char *const sanitizer_tools[SANITIZER_COUNT];

/* Starts to open the device, which takes memcheck a second. NULL if the tool is not installed. */
struct sanitizer *sanitizer_open(const char *tool, const struct device_info *device,
                                 struct child_setup setup);
/* Call this once, before advancing or watching. The pointers must outlive the sanitizer. After the
 * execution's own candidates come those of `guests`, which are left out at the first trouble. */
void sanitizer_assign(struct sanitizer *sanitizer, const struct execution *execution, size_t guests,
                      const struct test_data *data);
void sanitizer_free(struct sanitizer *sanitizer);
/* Never waits; true once it is over. */
bool sanitizer_advance(struct sanitizer *sanitizer);
void sanitizer_watch(const struct sanitizer *sanitizer, struct waiter *waiter);
/* After the end, gives what the tool found in the candidate, or NULL. */
const char *sanitizer_finding(const struct sanitizer *sanitizer, size_t candidate);
/* Gives the reason why the tool could not check the kernels, or NULL if it could. */
const char *sanitizer_failure(const struct sanitizer *sanitizer);
/* After the end, tells whether every candidate and guest ran, and the tool found nothing. */
bool sanitizer_cleared_all(const struct sanitizer *sanitizer);
