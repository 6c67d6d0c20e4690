/* A workload's buffers on a device, ready for one kernel after another.
 *
 * Each buffer lies between guard bands. These, and outputs before every launch, hold a poison
 * that is a NaN if the type is floating, so a stray read spoils the result too. */
#pragma once

#include "device/device.h"

struct guarded_buffer {
    const struct operand *operand;
    uint16_t poison, guard; /* the patterns of an unwritten output, and of the guard bands */
    const char *initial;    /* in the workload's data; NULL for ACCESS_OUT */
    char *expected;         /* in the workload's data; NULL for an input, or in a blind execution */
    const uint16_t *allowances; /* of the expected elements; NULL if the tolerance is given */
    struct memory initial_copy, expected_copy,
        allowances_copy; /* where a device saves time by them */
};

struct device_buffers {
    struct arena arena;
    struct device *device;
    uint64_t data_id;
    enum execution_kind kind;
    uint32_t shift;
    bool bare, misaligned;
    struct workload workload;
    struct data_layout layout;
    char *files[2]; /* mapped: the inputs, and the expected outputs or the decoy */
    struct device_argument *arguments;
    struct guarded_buffer *items;
    ARRAY(struct screening) screenings;
    uint64_t *clean_results; /* what the screenings give when all is well */
    struct text spare;
};

/* On failure the device holds a fault, and the buffers must still be freed. */
struct device_buffers *device_buffers_create(struct device *device,
                                             const struct execution *execution, const int files[2]);
void device_buffers_free(struct device_buffers *buffers);
/* Writes everything afresh, as is needed after a kernel has damaged it. */
void device_buffers_repair(struct device_buffers *buffers);
/* A confirmation starts on the decoy. This puts either set of inputs at the same addresses. */
void device_buffers_set_inputs(struct device_buffers *buffers, bool decoy);
/* Gives the guard bands ordinary numbers in place of poison. */
void device_buffers_change_guards(struct device_buffers *buffers);
/* Before each launch: poisons the outputs, and restores what a kernel may change. */
void device_buffers_reset(struct device_buffers *buffers);

static inline struct region front_guard(const struct memory *memory)
{
    return (struct region){memory, 0, memory->margin};
}

static inline struct region rear_guard(const struct memory *memory)
{
    return (struct region){memory, memory->margin + memory->size, memory->margin};
}
