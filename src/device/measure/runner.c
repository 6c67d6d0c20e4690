#include "device/measure/runner.h"

#include <math.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/stats.h"
#include "device/measure/records.h"
#include "device/measure/verify.h"

static const double clock_tick_ms = 1e-6;

bool runner_settle(struct arena *arena, struct runner *runner, enum stage stage)
{
    struct device_fault *fault = &runner->buffers->device->fault;
    if (fault->status != STATUS_OK && runner_is_running(runner)) {
        runner->outcome->status = fault->status;
        runner->outcome->stage = fault->status == STATUS_WRONG_RESULT ? STAGE_CHECK : stage;
        runner->outcome->message = arena_string(arena, fault->error.message);
        runner->outcome->sample_count = runner->outcome->value_count = 0;
    }
    fault->status = STATUS_OK;
    return runner_is_running(runner);
}

void runner_run_laps(struct runner *runner, double *laps_ms, size_t count, bool first_time)
{
    struct device_buffers *buffers = runner->buffers;
    struct device *device = buffers->device;
    pid_t process = getpid();
    if (!first_time && device->class->hold)
        device->class->hold(device);
    for (size_t lap = 0; lap < count && !device_failed(device); lap++) {
        device_buffers_reset(buffers);
        if (!first_time && runner->execution->cache_policy == CACHE_COLD)
            device->class->evict(device, buffers->arguments, buffers->workload.count);
        device->class->launch(device, runner->kernel, lap);
        if (!device->info.is_gpu && getpid() != process)
            _exit(0); /* The kernel has forked, and its child has returned too. */
    }
    device->class->finish(device, laps_ms, count);
    records_separate(buffers);
    for (size_t lap = 0; lap < count && !device_failed(device); lap++) {
        laps_ms[lap] = fmax(laps_ms[lap], clock_tick_ms);
        runner->outcome->kernel_s += laps_ms[lap] / 1e3;
    }
}

struct thread_usage {
    double wall_s, cpu_s;
    long sleeps, preemptions;
};

static struct thread_usage thread_usage(void)
{
    struct rusage usage = {0};
    struct timespec cpu = {0};
    getrusage(RUSAGE_THREAD, &usage);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    return (struct thread_usage){clock_monotonic(), (double)cpu.tv_sec + 1e-9 * (double)cpu.tv_nsec,
                                 usage.ru_nvcsw, usage.ru_nivcsw};
}

void runner_add_samples(struct runner *runner, size_t count)
{
    struct outcome *outcome = runner->outcome;
    struct thread_usage before = runner->waits ? thread_usage() : (struct thread_usage){0};
    runner_run_laps(runner, outcome->samples_ms + outcome->sample_count, count, false);
    outcome->sample_count += count;
    if (!runner->waits)
        return;
    /* If the thread never slept, then whatever time it did not run for, it waited for a core. */
    struct thread_usage after = thread_usage();
    bool waited = after.sleeps == before.sleeps && after.preemptions > before.preemptions;
    for (size_t i = outcome->sample_count - count; waited && i < outcome->sample_count; i++)
        runner->waits[i] =
            100 * fmax(1 - (after.cpu_s - before.cpu_s) / (after.wall_s - before.wall_s), 0);
}

bool runner_load_and_try(struct arena *arena, struct runner *runner, size_t candidate)
{
    struct device *device = runner->buffers->device;
    const struct executable *executable = &runner->execution->candidates[candidate];
    runner->kernel = device->class->load(device, executable,
                                         records_bind(arena, runner->buffers, &executable->plan),
                                         runner->outcome);
    if (!runner_settle(arena, runner, STAGE_LOAD))
        return false;
    if (runner->execution->kind == EXECUTE_PROBE && device->class->guard_heap)
        device->class->guard_heap(runner->kernel);
    runner_run_laps(runner, &runner->first_ms, 1, true);
    if (runner->execution->kind != EXECUTE_REFERENCE) {
        verify_launch(runner->buffers);
    } else if (verify_and_record(runner->buffers)) {
        device_buffers_change_guards(runner->buffers);
        runner_run_laps(runner, &runner->first_ms, 1, true);
        verify_against_record(runner->buffers);
    }
    return runner_settle(arena, runner, STAGE_RUN);
}

bool outcome_is_precise(const struct outcome *outcome, double precision, double jitter_ms)
{
    struct interval median =
        stats_median_interval(outcome->samples_ms, outcome->sample_count, 0.95);
    return median.high - median.low <= 2 * precision * median.estimate + jitter_ms;
}
