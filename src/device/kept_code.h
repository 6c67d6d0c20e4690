/* Code that stays loaded from one execution to the next. An application loads a kernel once, so the
 * kernel's static variables outlast its calls, whereas lode usually loads it afresh. */
#pragma once

#include "device/device.h"

/* Called before each execution. One that does not keep code unloads all that was kept. */
void kept_code_begin(struct device *device, bool keeps);

/* Returns the handle under which this code is kept, or NULL. */
void *kept_code_find(struct bytes code);

/* Returns false if this execution keeps nothing, so that the caller must unload the code itself. */
bool kept_code_add(struct bytes code, void *handle, void (*unload)(struct device *, void *handle));
