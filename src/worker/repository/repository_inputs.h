/* Tells rank 0 what a repository's commands took from outside their checkout, so that a later job
 * can see whether the results still hold. */
#pragma once

#include "worker/compile/input_reports.h"
#include "worker/repository/repository_task.h"

/* Makes the inputs of a task that has ended due in `reports`. */
void repository_inputs_add(struct input_reports *reports, const struct repository_task *work);
