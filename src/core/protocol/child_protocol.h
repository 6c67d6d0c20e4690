/* A worker and its child processes exchange these frames over a channel.
 *
 *   probe      PROBE (the back end, and whether to try counters)  ->  DEVICES
 *   guards     PROBE               ->  GUARDS (a confinement)
 *   compiler   COMPILE             ->  COMPILED, any number of times
 *   executor   OPEN (device_info)  ->  OPENED (a reply with one outcome), then any number of times
 *              EXECUTE             ->  RUNNING (candidate) before each timed stretch, EXECUTED
 *              START_COUNTERS, ahead of a profile, and DROP_BUFFERS have no answer
 *
 * EXECUTE carries two files, laid out as data_layout says: the inputs, and the expected outputs.
 * A blind execution gets decoy inputs in place of the second, and sends OUTPUT to the worker,
 * which alone knows what is expected. */
#pragma once

#include "core/problem/program.h"
#include "core/problem/workload.h"
#include "core/results/outcome.h"

enum child_frame {
    CHILD_PROBE,
    CHILD_DEVICES,
    CHILD_GUARDS,
    CHILD_COMPILE,
    CHILD_COMPILED,
    CHILD_OPEN,
    CHILD_OPENED,
    CHILD_EXECUTE,
    CHILD_RUNNING,
    CHILD_OUTPUT,
    CHILD_EXECUTED,
    CHILD_START_COUNTERS,
    CHILD_DROP_BUFFERS,
};

struct device_list {
    size_t count;
    struct device_info *devices;
    const char *absence;  /* why there are none */
    const char *compiler; /* empty if missing; it may be there without a device */
    /* If the probe was asked: for each device, why it gives no hardware counters; else empty. */
    size_t checked_count;
    const char **counter_troubles;
    bool is_faulty; /* there are none, although the node seems to have one */
};

enum guard {
    GUARD_WRITES,
    GUARD_NETWORK,
    GUARD_SIGNALS,
    GUARD_PROCESSES, /* others' memory and environment */
    GUARD_KEY_FOLDERS,
    GUARD_COUNT
};

/* What a confined child found that it could not do. */
struct confinement {
    bool wanted;
    int32_t landlock_abi; /* 0 if there is none */
    bool in_force[GUARD_COUNT];
};

/* Unless LODE_CONFINE is "off". */
bool confinement_is_wanted(void);

struct compile_request {
    struct device_info device;
    enum language language;
    enum toolchain toolchain;
    const char *text;
    const char *callers; /* on the CPU; see worker/compile/callers.h */
    const char *folder;  /* the source's own, in which the compiler runs */
    size_t folder_count, option_count, entry_count, symbol_count;
    const char **folders, **options, **entries, **symbols;
};

/* Triton makes a module for each launch, and decides how it is launched. */
struct binary_part {
    uint32_t offset, size; /* of its module, in the binary's code */
    uint32_t threads, shared_bytes;
    uint32_t cluster;       /* the blocks that run each program of the grid */
    uint32_t scratch_bytes; /* of global memory, for each block */
    size_t place_count;
    uint32_t *places; /* of the launch's arguments that are passed; the rest are compiled in */
};

struct binary {
    struct bytes code;
    size_t name_count;
    const char **names; /* as linked: the entries, then the symbols */
    bool is_python; /* Then `code` is the identity of a function that the worker's Python knows. */
    size_t part_count; /* 0 if one module has all the entries */
    struct binary_part *parts;
};

/* A file that a compiler read outside the mirror, with its file_version. */
struct compile_input {
    const char *path;
    uint64_t version;
};

struct compile_reply {
    enum status status;
    const char *log;
    struct binary binary;
    bool is_offline; /* nvcc or hipcc made it */
    bool has_needs;  /* The compiler gave the next four, each the most of any entry. */
    int32_t registers, spilled_registers, local_bytes, shared_bytes;
    double began; /* Unix time; its inputs were read after this */
    size_t input_count;
    struct compile_input *inputs; /* see device/compile_inputs.h */
};

enum execution_kind {
    EXECUTE_REFERENCE, /* run one candidate once, and keep its outputs as the expected ones */
    EXECUTE_SEARCH,    /* check and time one candidate */
    EXECUTE_PROFILE,   /* check each candidate, and collect its counters; it gives no time */
                       /* The rest are blind: the executor never sees the expected outputs. */
    EXECUTE_PROBE,     /* launch each candidate several times */
    EXECUTE_CONFIRM,   /* launch each on the decoy, then time them interleaved */
    EXECUTE_EXPOSED,   /* launch each once with no OUTPUT, for a sanitizer */
    EXECUTION_KIND_COUNT
};

struct executable {
    struct binary binary;
    struct launch_plan plan;
    bool reports_time; /* as in struct trial_form */
};

/* What a client of `lode serve` may ask of each search trial. Elsewhere it is all zero. */
struct trial_form {
    uint32_t samples;  /* to take, however slow the kernel is; 0 to adapt */
    bool reports_time; /* On the CPU, the kernel leaves its own time in C_REPORTED_TIME. */
    size_t shown_count;
    uint32_t *shown; /* operands that are sent as OUTPUT after the first launch */
};

enum { MALLOC_ALIGNMENT = 16 };

struct execution {
    enum execution_kind kind;
    uint64_t data_id; /* the executor keeps its buffers while this stays the same */
    struct workload workload;
    enum cache_policy cache_policy;
    enum objective objective;
    double best_ms; /* to beat; NaN if there is none */
    double timeout_s;
    double allowance_s; /* for a confirmation's rounds */
    /* A confirmation's later replicates have this many rounds. The first has 0. */
    uint32_t rounds;
    size_t checked_count;
    uint64_t *checked; /* the fingerprints of outputs that need not be sent again */
    uint64_t seed;
    uint32_t shift; /* of the buffers from their usual addresses, in steps that keep them aligned */
    bool bare;      /* no guard bands, so that a fence or a sanitizer sees a stray read */
    bool misaligned;    /* a CPU's buffers have only the alignment that malloc gives */
    bool keeps_code;    /* Its kernels stay loaded, with their variables, for the next that does. */
    bool measure_peaks; /* A profile adds the device's ceilings to its first successful outcome. */
    struct trial_form form;
    size_t count;
    struct executable *candidates;
};

struct execution_reply {
    bool tainted; /* the executor's state is in doubt, so it must be replaced */
    size_t count;
    struct outcome *outcomes;
};

/* Outputs are sent in pieces, unless outputs with the same fingerprint were sent before. Each
 * launch that is to be checked then ends with a piece that has no data. */
struct output_piece {
    uint64_t fingerprint;
    uint32_t operand;
    uint64_t first;    /* element */
    struct bytes data; /* when read, it points into the frame */
};

/* Where an operand's content lies in the workload's data. */
struct data_place {
    size_t size;       /* in bytes; 0 for a scalar */
    size_t initial;    /* unless it is ACCESS_OUT */
    size_t expected;   /* if operand_is_output */
    size_t allowances; /* beside the expected values: 16 bits for each, as tolerance.h says */
};

static inline bool operand_is_output(const struct operand *operand)
{
    return operand->is_buffer && (operand->access == ACCESS_OUT || operand->access == ACCESS_INOUT);
}

struct data_layout {
    struct data_place *places; /* for each operand */
    size_t inputs_size, expected_size;
};

struct data_layout data_layout(struct arena *arena, const struct workload *workload);

static inline bool execution_is_blind(enum execution_kind kind)
{
    return kind > EXECUTE_PROFILE;
}

/* On the CPU, launch i is called through a generated function of this name and number. */
#define C_TRAMPOLINE "lode_launch_"
/* This double holds milliseconds. If it is negative, lode's own time counts. */
#define C_REPORTED_TIME C_TRAMPOLINE "ms"

void device_list_wire(struct wire *wire, struct device_list *list);
void confinement_wire(struct wire *wire, struct confinement *confinement);
void compile_request_wire(struct wire *wire, struct compile_request *request);
void compile_reply_wire(struct wire *wire, struct compile_reply *reply);
void execution_wire(struct wire *wire, struct execution *execution);
void execution_reply_wire(struct wire *wire, struct execution_reply *reply);
void output_piece_wire(struct wire *wire, struct output_piece *piece);
