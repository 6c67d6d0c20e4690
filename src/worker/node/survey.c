#include "worker/node/survey.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "core/problem/openmp.h"
#include "worker/node/child.h"
#include "worker/node/child_memory.h"
#include "worker/node/control_group.h"
#include "worker/node/scratch.h"

static const double probe_seconds = 120; /* a node with eight idle GPUs can take a minute */

static bool tries_counters;

void survey_try_counters(void)
{
    tries_counters = true;
}

static void survey_cores(struct rank_view *view)
{
    cpu_set_t own, all;
    sched_getaffinity(0, sizeof own, &own);
    /* mpirun binds each rank to a core or a socket unasked; the job has what mpirun may use. */
    if (sched_getaffinity(process_find_launcher(), sizeof view->granted, &view->granted) != 0)
        view->granted = own;
    CPU_OR(&view->granted, &view->granted, &own);
    /* The kernel cuts a request down to the control group's cores. */
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
    sched_getaffinity(0, sizeof view->reachable, &view->reachable);
    sched_setaffinity(0, sizeof own, &own);
    view->core_quota = job_core_quota();
    view->thread_limit = openmp_thread_limit();
}

static void start_probe(struct child *probe, enum backend backend, const struct child_setup *setup,
                        struct device_list *list)
{
    struct error error;
    if (child_start(probe, "probe", setup, &error) != 0) {
        list->absence = string_intern(error.message);
        list->is_faulty = true;
        return;
    }
    struct text request = {0};
    struct wire out = wire_writer(&request);
    WIRE_ENUM(&out, backend, BACKEND_COUNT);
    wire_bool(&out, &tries_counters);
    channel_send(&probe->channel, CHILD_PROBE, text_bytes(&request), NULL);
    text_free(&request);
}

static enum channel_state await_answer(struct child *probe, double deadline, struct frame *frame)
{
    struct waiter waiter = {0};
    enum channel_state state;
    while ((state = child_receive(probe, frame)) == CHANNEL_EMPTY && clock_awake() < deadline) {
        waiter_reset(&waiter, 1);
        child_watch(probe, &waiter);
        waiter_wait(&waiter);
    }
    waiter_free(&waiter);
    return state;
}

/* Without an answer, nothing is said to be in force. */
static void survey_guards(const struct child_setup *setup, double deadline,
                          struct confinement *found)
{
    struct child probe = {0};
    struct error ignored;
    struct frame frame;
    if (child_start(&probe, "guards", setup, &ignored) != 0)
        return;
    channel_send(&probe.channel, CHILD_PROBE, (struct bytes){"", 0}, NULL);
    if (await_answer(&probe, deadline, &frame) == CHANNEL_FRAME) {
        struct wire wire = wire_reader(frame.body, NULL);
        confinement_wire(&wire, found);
    }
    child_stop(&probe, NULL);
}

static void finish_probe(struct arena *arena, struct child *probe, double deadline,
                         struct device_list *list)
{
    struct frame frame;
    enum channel_state state = await_answer(probe, deadline, &frame);
    if (state == CHANNEL_FRAME) {
        struct wire wire = wire_reader(frame.body, arena);
        device_list_wire(&wire, list);
    }
    struct text account = {0};
    child_stop(probe, &account);
    list->is_faulty |= state != CHANNEL_FRAME;
    if (state != CHANNEL_FRAME)
        list->absence = string_intern(
            state == CHANNEL_EMPTY ? "its driver did not answer"
                                   : arena_printf(arena, "its probe %s", text_string(&account)));
    text_free(&account);
}

struct rank_view survey_rank(struct arena *arena, int node, const bool wanted[BACKEND_COUNT])
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    /* Flux, started within a Slurm job, hands the first node's value to the tasks of every node. */
    const char *slurm_name = getenv("FLUX_JOB_ID") ? NULL : getenv("SLURMD_NODENAME");
    struct rank_view view = {.node = node, .host = string_intern(slurm_name ? slurm_name : host)};
    survey_cores(&view);
    struct memory_limits limits = child_memory_limits();
    view.compiler_bytes = limits.compiler;
    view.executor_bytes = limits.executor;
    view.confinement.wanted = confinement_is_wanted();

    struct scratch scratch;
    struct error error;
    bool has_scratch = scratch_open(&scratch, &error) == 0;
    struct child_setup setup = {.scratch = scratch.path, .cores = view.granted};
    struct child probes[BACKEND_COUNT] = {{0}};
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++) {
        view.lists[backend] =
            (struct device_list){.absence = has_scratch ? "" : string_intern(error.message),
                                 .is_faulty = wanted[backend] && !has_scratch,
                                 .compiler = ""};
        if (wanted[backend] && has_scratch)
            start_probe(&probes[backend], backend, &setup, &view.lists[backend]);
    }
    double deadline = clock_awake() + probe_seconds;
    if (has_scratch)
        survey_guards(&setup, deadline, &view.confinement);
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++)
        if (probes[backend].process)
            finish_probe(arena, &probes[backend], deadline, &view.lists[backend]);
    scratch_close(&scratch);
    return view;
}
