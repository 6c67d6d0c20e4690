/* Finds out what a repository's commands take from outside their checkout, so that a later job can
 * see whether the results still hold. Builds are traced. Tracing would disturb a measurement, so
 * the test and the benchmark are traced in a run of their own, the survey. */
#pragma once

#include "worker/compile/input_reports.h"
#include "worker/repository/repository_task.h"

struct survey;

/* All zeros is an empty one. */
struct repository_inputs {
    struct input_reports reports;
    struct survey *surveys; /* one for each problem */
    size_t survey_count;
    bool can_trace; /* on this node, as a trace has shown */
    struct shell_command command;
};

/* To be called once the task's own commands have ended, and while it still has the device. Never
 * waits; true once the task needs no survey any more. */
bool repository_inputs_survey(struct repository_inputs *inputs, const struct repository_task *work);
void repository_inputs_stop(struct repository_inputs *inputs);
/* Makes the task's inputs due in `reports`. */
void repository_inputs_add(struct repository_inputs *inputs, const struct repository_task *work);
void repository_inputs_free(struct repository_inputs *inputs);
