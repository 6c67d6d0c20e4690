#include "core/protocol/message.h"

static void candidate_wire(struct wire *wire, struct candidate *candidate)
{
    WIRE(wire, candidate->problem);
    WIRE(wire, candidate->variant);
    config_wire(wire, &candidate->config);
}

static void remote_binary_wire(struct wire *wire, struct remote_binary *remote_binary)
{
    wire_bytes(wire, &remote_binary->reply);
    WIRE(wire, remote_binary->compile_s);
}

static void task_wire(struct wire *wire, struct task *task)
{
    WIRE(wire, task->id);
    WIRE_ENUM(wire, task->kind, TASK_KIND_COUNT);
    if (task->kind == TASK_BUILD)
        device_info_wire(wire, &task->target);
    remote_binary_wire(wire, &task->remote_binary);
    WIRE(wire, task->problem);
    WIRE(wire, task->size);
    WIRE_ENUM(wire, task->backend, BACKEND_RECORDED + 1);
    if (task->backend == BACKEND_RECORDED)
        outcome_wire(wire, &task->recorded);
    WIRE_ENUM(wire, task->cache_policy, CACHE_POLICY_COUNT);
    WIRE_ENUM(wire, task->objective, OBJECTIVE_COUNT);
    wire_bool(wire, &task->measure_peaks);
    wire_bool(wire, &task->ends_soon);
    wire_bool(wire, &task->will_confirm);
    wire_bool(wire, &task->will_profile);
    WIRE(wire, task->best_ms);
    WIRE(wire, task->allowance_s);
    WIRE(wire, task->baseline);
    WIRE_ARRAY(wire, task->candidates, task->count);
    for (size_t i = 0; i < task->count; i++)
        candidate_wire(wire, &task->candidates[i]);
    wire_bool(wire, &task->has_fallback_reference);
    if (task->has_fallback_reference)
        candidate_wire(wire, &task->fallback_reference);
}

static void task_result_wire(struct wire *wire, struct task_result *report)
{
    WIRE(wire, report->task);
    WIRE_ENUM(wire, report->kind, RESULT_KIND_COUNT);
    wire_string(wire, &report->cause);
    WIRE(wire, report->reading.sentinel);
    WIRE(wire, report->reading.time_ms);
    WIRE(wire, report->reading.quickest_ms);
    remote_binary_wire(wire, &report->remote_binary);
    WIRE_ARRAY(wire, report->outcomes, report->count);
    for (size_t i = 0; i < report->count; i++)
        outcome_wire(wire, &report->outcomes[i]);
    WIRE_ARRAY(wire, report->inputs, report->input_count);
    for (size_t i = 0; i < report->input_count; i++) {
        WIRE(wire, report->inputs[i].compilation.bytes);
        WIRE_ENUM(wire, report->inputs[i].language, LANGUAGE_COUNT);
        wire_string(wire, &report->inputs[i].path);
        WIRE(wire, report->inputs[i].version);
    }
}

static void message_wire(struct wire *wire, struct message *message)
{
    WIRE_ENUM(wire, message->type, MESSAGE_TYPE_COUNT);
    if (message->type == MESSAGE_PLACE) {
        if (wire_reading(wire))
            message->placement = arena_new(wire->arena, 1, sizeof *message->placement);
        placement_wire(wire, message->placement);
    } else if (message->type == MESSAGE_TASK) {
        task_wire(wire, &message->task);
    } else if (message->type == MESSAGE_RESULT) {
        task_result_wire(wire, &message->result);
    } else if (message->type == MESSAGE_DERIVED_PROBLEM) {
        snapshot_wire(wire, &message->derived);
    } else if (message->type == MESSAGE_SIGNALLED) {
        wire_name(wire, &message->signal);
    } else if (message->type == MESSAGE_CANCEL) {
        WIRE(wire, message->cancelled);
    } else if (message->type == MESSAGE_HURRY) {
        WIRE(wire, message->hurry.task);
        WIRE(wire, message->hurry.patience_s);
    } else if (message->type == MESSAGE_ALIVE) {
        wire_bool(wire, &message->idle);
    } else if (message->type >= MESSAGE_FETCH && message->type <= MESSAGE_KEEP) {
        WIRE(wire, message->cached.rank);
        WIRE(wire, message->cached.key.source);
        WIRE(wire, message->cached.key.digest.bytes);
        wire_bytes(wire, &message->cached.reply);
    }
}

struct bytes message_encode(struct text *out, struct message message)
{
    text_resize(out, 0);
    struct wire wire = wire_writer(out);
    message_wire(&wire, &message);
    return text_bytes(out);
}

bool message_decode(struct arena *arena, struct bytes in, struct message *message)
{
    *message = (struct message){0};
    struct wire wire = wire_reader(in, arena);
    message_wire(&wire, message);
    return !wire.failed;
}

struct candidate candidate_copy(struct arena *arena, struct candidate candidate)
{
    candidate.config = config_copy(arena, candidate.config);
    return candidate;
}

bool candidate_equal(struct candidate a, struct candidate b)
{
    return a.problem == b.problem && a.variant == b.variant && config_equal(a.config, b.config);
}
