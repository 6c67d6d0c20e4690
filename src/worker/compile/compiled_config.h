/* One configuration on its way through a worker: planned, then built. */
#pragma once

#include "worker/compile/compilers.h"

struct entry_form {
    const struct problem *problem;
    const struct variant *variant;
    struct config size, config;
    const struct device_info *device;
    bool urgent;
    struct remote_binary remote_binary;
};

struct compiled_config {
    enum backend backend;
    struct program program;
    struct build *build;    /* NULL if it was ruled out before compiling */
    struct outcome refusal; /* why it was ruled out */
    struct entry_form form;

    /* Only compiled_config.c uses the fields below. */
    struct compilers *pool;
    struct derived_configs *derived;
};

/* Plans the configuration and orders its build, unless it could not launch on the device. The arena
 * must outlive it. */
struct compiled_config compiled_config_create(struct arena *arena, struct compilers *pool,
                                              const struct entry_form *form);
/* Returns the same configuration for another case. It shares the binary, except in Triton, which
 * compiles for its scalars' values. It never waits, asking again costs nothing, and it is released
 * with `compiled`. */
struct compiled_config *compiled_config_at(const struct compiled_config *compiled,
                                           struct config size, const struct workload *workload);
void compiled_config_release(struct compiled_config *compiled);
bool compiled_config_is_settled(const struct compiled_config *compiled);
/* Returns STATUS_OK if a settled configuration can run, or else its failure, whose message lives as
 * long as the build. The first caller is charged the build's time. */
struct outcome compiled_config_outcome(struct compiled_config *compiled);
/* The configuration must be settled, and able to run. */
struct executable compiled_config_executable(const struct compiled_config *compiled);
/* Returns what stands for the binary of a Python function. */
struct binary binary_for_python(struct arena *arena, const struct variant *function);
