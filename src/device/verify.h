/* Judges what a launch left in the rig. A wrong result becomes the device's fault, with a message
 * that says which check failed and where; the rig is then fit for the next kernel. */
#pragma once

#include "device/rig.h"

/* Guard bands, inputs, and every element of every output. */
void verify_launch(struct rig *rig);
/* For the oracle: guard bands and inputs; then its outputs become the expected ones. */
void verify_and_record(struct rig *rig);
