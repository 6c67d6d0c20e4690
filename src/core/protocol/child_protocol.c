#include "core/protocol/child_protocol.h"

#include <math.h>
#include <string.h>

enum { DATA_ALIGNMENT = 4096 };

static size_t reserve(size_t *total, size_t size)
{
    size_t start = *total;
    *total += (size + DATA_ALIGNMENT - 1) / DATA_ALIGNMENT * DATA_ALIGNMENT;
    return start;
}

struct data_layout data_layout(struct arena *arena, const struct workload *workload)
{
    struct data_place *places = arena_new(arena, workload->count, sizeof *places);
    /* An empty file cannot be mapped. */
    struct data_layout layout = {places, DATA_ALIGNMENT, DATA_ALIGNMENT};
    for (size_t i = 0; i < workload->count; i++) {
        const struct operand *operand = &workload->operands[i];
        if (!operand->is_buffer)
            continue;
        places[i].size = operand->count * dtype_size(operand->type);
        if (operand->access != ACCESS_OUT)
            places[i].initial = reserve(&layout.inputs_size, places[i].size);
        if (!operand_is_output(operand))
            continue;
        places[i].expected = reserve(&layout.expected_size, places[i].size);
        places[i].allowances = reserve(&layout.expected_size, operand->count * sizeof(uint16_t));
    }
    return layout;
}

void device_list_wire(struct wire *wire, struct device_list *list)
{
    WIRE_ARRAY(wire, list->devices, list->count);
    for (size_t i = 0; i < list->count; i++)
        device_info_wire(wire, &list->devices[i]);
    wire_name(wire, &list->absence);
    wire_bool(wire, &list->is_faulty);
    wire_name(wire, &list->compiler);
    WIRE_ARRAY(wire, list->counter_troubles, list->checked_count);
    for (size_t i = 0; i < list->checked_count; i++)
        wire_name(wire, &list->counter_troubles[i]);
}

bool confinement_is_wanted(void)
{
    const char *choice = getenv("LODE_CONFINE");
    return !choice || strcmp(choice, "off") != 0;
}

void confinement_wire(struct wire *wire, struct confinement *confinement)
{
    wire_bool(wire, &confinement->wanted);
    WIRE(wire, confinement->landlock_abi);
    for (enum guard guard = 0; guard < GUARD_COUNT; guard++)
        wire_bool(wire, &confinement->in_force[guard]);
}

void compile_request_wire(struct wire *wire, struct compile_request *request)
{
    device_info_wire(wire, &request->device);
    WIRE_ENUM(wire, request->language, LANGUAGE_COUNT);
    WIRE_ENUM(wire, request->toolchain, TOOLCHAIN_COUNT);
    wire_string(wire, &request->text);
    wire_string(wire, &request->callers);
    wire_string(wire, &request->folder);
    wire_strings(wire, &request->folders, &request->folder_count);
    wire_strings(wire, &request->options, &request->option_count);
    wire_strings(wire, &request->entries, &request->entry_count);
    wire_strings(wire, &request->symbols, &request->symbol_count);
}

static void binary_wire(struct wire *wire, struct binary *binary)
{
    wire_bytes(wire, &binary->code);
    wire_strings(wire, &binary->names, &binary->name_count);
    wire_bool(wire, &binary->is_python);
    WIRE_ARRAY(wire, binary->parts, binary->part_count);
    for (size_t i = 0; i < binary->part_count; i++) {
        struct binary_part *part = &binary->parts[i];
        WIRE(wire, part->offset);
        WIRE(wire, part->size);
        WIRE(wire, part->threads);
        WIRE(wire, part->shared_bytes);
        WIRE(wire, part->cluster);
        WIRE(wire, part->scratch_bytes);
        WIRE_ARRAY(wire, part->places, part->place_count);
        for (size_t place = 0; place < part->place_count; place++)
            WIRE(wire, part->places[place]);
        wire->failed |= (size_t)part->offset + part->size > binary->code.size;
    }
}

void compile_reply_wire(struct wire *wire, struct compile_reply *reply)
{
    WIRE_ENUM(wire, reply->status, STATUS_COUNT);
    wire_string(wire, &reply->log);
    binary_wire(wire, &reply->binary);
    wire_bool(wire, &reply->is_offline);
    wire_bool(wire, &reply->has_needs);
    WIRE(wire, reply->registers);
    WIRE(wire, reply->spilled_registers);
    WIRE(wire, reply->local_bytes);
    WIRE(wire, reply->shared_bytes);
    WIRE(wire, reply->began);
    WIRE_ARRAY(wire, reply->inputs, reply->input_count);
    for (size_t i = 0; i < reply->input_count; i++) {
        wire_string(wire, &reply->inputs[i].path);
        WIRE(wire, reply->inputs[i].version);
    }
}

void execution_wire(struct wire *wire, struct execution *execution)
{
    WIRE_ENUM(wire, execution->kind, EXECUTION_KIND_COUNT);
    WIRE(wire, execution->data_id);
    workload_wire(wire, &execution->workload);
    WIRE_ENUM(wire, execution->cache_policy, CACHE_POLICY_COUNT);
    WIRE(wire, execution->best_ms);
    WIRE(wire, execution->timeout_s);
    WIRE(wire, execution->allowance_s);
    WIRE(wire, execution->rounds);
    WIRE_ARRAY(wire, execution->checked, execution->checked_count);
    for (size_t i = 0; i < execution->checked_count; i++)
        WIRE(wire, execution->checked[i]);
    WIRE(wire, execution->seed);
    WIRE(wire, execution->shift);
    wire_bool(wire, &execution->bare);
    wire_bool(wire, &execution->misaligned);
    wire_bool(wire, &execution->keeps_code);
    wire_bool(wire, &execution->measure_peaks);
    WIRE_ENUM(wire, execution->objective, OBJECTIVE_COUNT);
    WIRE(wire, execution->form.samples);
    WIRE_ARRAY(wire, execution->form.shown, execution->form.shown_count);
    for (size_t i = 0; i < execution->form.shown_count; i++)
        WIRE(wire, execution->form.shown[i]);
    WIRE_ARRAY(wire, execution->candidates, execution->count);
    for (size_t i = 0; i < execution->count; i++) {
        wire_bool(wire, &execution->candidates[i].reports_time);
        binary_wire(wire, &execution->candidates[i].binary);
        launch_plan_wire(wire, &execution->candidates[i].plan);
    }
}

/* NaN stands for a missing one. */
static bool could_be_measured(const double *figures, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (figures[i] < 0 || isinf(figures[i]))
            return false;
    return true;
}

/* A kernel can overwrite its executor's memory, and a negative time would win. */
void execution_reply_wire(struct wire *wire, struct execution_reply *reply)
{
    wire_bool(wire, &reply->tainted);
    WIRE_ARRAY(wire, reply->outcomes, reply->count);
    for (size_t i = 0; i < reply->count; i++) {
        struct outcome *outcome = &reply->outcomes[i];
        outcome_wire(wire, outcome);
        if (wire_reading(wire) && !(could_be_measured(&outcome->time_ms, 1) &&
                                    could_be_measured(outcome->samples_ms, outcome->sample_count)))
            wire->failed = true;
    }
}

void output_piece_wire(struct wire *wire, struct output_piece *piece)
{
    WIRE(wire, piece->fingerprint);
    WIRE(wire, piece->operand);
    WIRE(wire, piece->first);
    if (wire_reading(wire))
        piece->data = wire->in;
    else
        text_append(wire->out, piece->data.data, piece->data.size);
}
