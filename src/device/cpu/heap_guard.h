/* Guard bands for the memory that a CPU kernel allocates itself. */
#pragma once

#include "device/device.h"

/* From now on, the library's calls of malloc, new and their like give blocks that are full of NaNs
 * and followed by a guard band. Returns false if the library allocates nothing. */
bool heap_guard_attach(void *library);
/* Call this once for each attached library, after it has been unloaded. */
void heap_guard_detach(void);
/* Fails the device if a block has been overrun, whether it has been freed since or not. */
void heap_guard_check(struct device *device);
