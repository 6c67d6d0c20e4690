#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "child/confine.h"
#include "child/roles.h"
#include "device/counting.h"
#include "device/kept_code.h"
#include "device/measure/own_scratch.h"
#include "device/measure/profiling.h"
#include "device/measure/timing.h"
#include "device/python/function.h"

struct executor {
    struct channel *channel;
    struct device *device;
    struct device_buffers *buffers;
};

static void send_reply(struct channel *channel, enum child_frame type, struct execution_reply reply)
{
    struct text body = {0};
    struct wire out = wire_writer(&body);
    execution_reply_wire(&out, &reply);
    channel_send(channel, type, text_bytes(&body), NULL);
    text_free(&body);
}

static void announce(void *context, uint32_t candidate)
{
    const void *bytes = &candidate;
    channel_send(context, CHILD_RUNNING, (struct bytes){bytes, sizeof candidate}, NULL);
}

static void send_output(void *context, struct output_piece piece)
{
    struct text body = {0};
    struct wire out = wire_writer(&body);
    output_piece_wire(&out, &piece);
    channel_send(context, CHILD_OUTPUT, text_bytes(&body), NULL);
    text_free(&body);
}

static struct device *open_device(struct channel *channel, bool confined)
{
    struct frame frame;
    if (channel_receive(channel, true, &frame) != CHANNEL_FRAME)
        return NULL;
    struct device_info info = {0};
    struct wire in = wire_reader(frame.body, NULL);
    device_info_wire(&in, &info);
    if (confined)
        confine_self(confine_spares_profiling(info.backend));
    const struct device_class *class = backend_classes(info.backend).device;
    struct error error;
    struct device *device = class->open(&info, &error);
    struct outcome outcome = outcome_of(STATUS_OK, STAGE_NONE, "");
    if (device)
        *device = (struct device){.class = class, .info = info};
    else
        outcome = outcome_of(STATUS_INFRASTRUCTURE, STAGE_LOAD, error.message);
    send_reply(channel, CHILD_OPENED, (struct execution_reply){!device, 1, &outcome});
    return device;
}

static void drop_buffers(struct executor *executor)
{
    device_buffers_free(executor->buffers);
    executor->buffers = NULL;
}

static void execute(struct executor *executor, struct bytes request)
{
    struct arena arena = {0};
    struct execution execution = {0};
    struct wire in = wire_reader(request, &arena);
    execution_wire(&in, &execution);
    struct device *device = executor->device;
    if (executor->buffers &&
        (executor->buffers->data_id != execution.data_id || execution.kind != EXECUTE_SEARCH))
        drop_buffers(executor);
    if (!executor->buffers)
        executor->buffers = device_buffers_create(device, &execution, executor->channel->files);
    channel_close_files(executor->channel); /* before a kernel can find them */

    struct outcome *outcomes = arena_new(&arena, execution.count, sizeof *outcomes);
    struct observer observer = {announce, send_output, executor->channel};
    /* Keeping a kernel that has no state changes nothing but the battery's time. */
    bool saves_time =
        execution.kind == EXECUTE_PROBE && backends[device->info.backend].is_stateless;
    kept_code_begin(device, execution.keeps_code || saves_time);
    own_scratch_begin(device, &execution);
    if (!device_failed(device))
        python_functions_begin(device, &execution, executor->buffers->arguments);
    if (device_failed(device)) {
        /* A lack of room for the buffers has no stage, since no kernel is at fault. */
        enum stage stage = device->fault.status == STATUS_RESOURCE_LIMIT ? STAGE_NONE : STAGE_LOAD;
        for (size_t i = 0; i < execution.count; i++)
            outcomes[i] = outcome_of(device->fault.status, stage,
                                     arena_string(&arena, device->fault.error.message));
        drop_buffers(executor);
        device->fault.status = STATUS_OK;
    } else if (execution.kind == EXECUTE_PROFILE) {
        profiling_execute(&arena, executor->buffers, &execution, observer, outcomes);
    } else {
        timing_execute(&arena, executor->buffers, &execution, observer, outcomes);
    }
    python_functions_end(device);
    own_scratch_end(device);
    if (execution.kind != EXECUTE_SEARCH)
        drop_buffers(executor);
    fflush(stdout); /* what a kernel printed */
    send_reply(executor->channel, CHILD_EXECUTED,
               (struct execution_reply){device->fault.fatal, execution.count, outcomes});
    arena_free(&arena);
}

static int own_socket;

/* A kernel's child must neither speak for the executor, nor hide its death by holding the channel.
 */
static void leave_channel(void)
{
    close(own_socket);
}

void serve_executor(struct channel *channel, bool confined)
{
    own_socket = channel->socket;
    pthread_atfork(NULL, NULL, leave_channel);
    struct executor executor = {.channel = channel, .device = open_device(channel, confined)};
    struct frame frame;
    while (executor.device && !executor.device->fault.fatal &&
           channel_receive(channel, true, &frame) == CHANNEL_FRAME) {
        if (frame.type == CHILD_DROP_BUFFERS)
            drop_buffers(&executor);
        else if (frame.type != CHILD_START_COUNTERS)
            execute(&executor, frame.body);
        else if (executor.device->class->counters)
            executor.device->class->counters->start(executor.device);
    }
}
