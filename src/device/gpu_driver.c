/* Loads the GPU's driver, lists its devices and reads its errors. */
#include <stdio.h>
#include <string.h>

#include "device/gpu.h"
#include "device/library.h"
#include "device/rtc.h"

static const char *describe(const struct gpu *gpu, gpu_result result)
{
    const char *text = NULL;
    gpu->call.error_string(result, &text);
    return text ? text : "unknown error";
}

int gpu_driver_start(struct gpu *gpu, struct error *error)
{
    static const char *const names[] = {"libcuda.so.1", NULL};
    const struct library_symbol symbols[] = {
#define X(name, cuda, optional, parameters) {#cuda, &gpu->call.name, optional},
        GPU_FUNCTIONS(X)
#undef X
    };
    gpu->code = (struct gpu_constants){
#define X(name, cuda, cuda_value) .name = (cuda_value),
        GPU_CONSTANTS(X)
#undef X
    };
    void *library = library_open(names, NULL, error);
    if (!library || library_bind(library, symbols, COUNT_OF(symbols), error) != 0)
        return error_context(error, "no NVIDIA driver");
    gpu_result result = gpu->call.init(0);
    if (result != 0)
        return error_set(error, ERROR_FAILED, "the NVIDIA driver says: %s", describe(gpu, result));
    return 0;
}

bool gpu_check(struct gpu *gpu, gpu_result result, const char *doing)
{
    if (result == 0)
        return true;
    if (device_failed(&gpu->device))
        return false;
    /* An error that the next call repeats is sticky: a kernel has ruined the context. */
    gpu_let_go(gpu);
    gpu_result lasting = gpu->call.synchronize(NULL);
    enum status status = STATUS_LAUNCH_ERROR;
    if (lasting != 0) {
        result = lasting;
        doing = "running the kernel";
        status = result == gpu->code.uncorrectable_memory ? STATUS_INFRASTRUCTURE : STATUS_CRASH;
        gpu->device.fault.fatal = true;
    } else if (result == gpu->code.out_of_memory || result == gpu->code.out_of_resources) {
        status = STATUS_RESOURCE_LIMIT;
    }
    device_fail(&gpu->device, status, "%s: %s (error %u)", doing, describe(gpu, result), result);
    return false;
}

static int attribute(const struct gpu *gpu, int device, gpu_device_attribute which)
{
    int value = 0;
    gpu->call.device_attribute(&value, which, device);
    return value;
}

static struct device_info describe_device(struct arena *arena, const struct gpu *gpu, int ordinal)
{
    int device = 0, version = 0;
    char name[256] = "";
    gpu_uuid uuid = {{0}};
    size_t memory = 0;
    gpu->call.device_get(&device, ordinal);
    gpu->call.driver_version(&version);
    gpu->call.device_name(name, sizeof name - 1, device);
    gpu->call.device_uuid(&uuid, device);
    gpu->call.device_memory(&memory, device);
    const struct gpu_constants *code = &gpu->code;
    return (struct device_info){
        .backend = BACKEND_CUDA,
        .is_gpu = true,
        .name = string_intern(name),
        .architecture =
            string_intern(arena_printf(arena, "sm_%d%d", attribute(gpu, device, code->major),
                                       attribute(gpu, device, code->minor))),
        .driver =
            string_intern(arena_printf(arena, "CUDA %d.%d", version / 1000, version % 1000 / 10)),
        .uuid = device_uuid_text(uuid.bytes),
        .ordinal = ordinal,
        .limits = {.max_threads = attribute(gpu, device, code->max_threads),
                   .max_shared_bytes = attribute(gpu, device, code->max_shared),
                   .warp_size = attribute(gpu, device, code->warp_size),
                   .units = attribute(gpu, device, code->units)},
        .memory_bytes = (int64_t)memory,
        .cache_bytes = attribute(gpu, device, code->cache_bytes)};
}

void gpu_list(struct arena *arena, struct device_list *list)
{
    struct gpu gpu = {0};
    struct error no_compiler, no_driver;
    const char *compiler = rtc_version(BACKEND_CUDA, &no_compiler);
    list->compiler = compiler ? compiler : "";
    if (gpu_driver_start(&gpu, &no_driver) != 0) {
        list->absence = string_intern(no_driver.message);
        return;
    }
    int count = 0;
    gpu.call.device_count(&count);
    if (!compiler || count <= 0) {
        list->absence = string_intern(compiler ? "no GPU is visible" : no_compiler.message);
        return;
    }
    list->count = (size_t)count;
    list->devices = arena_new(arena, list->count, sizeof *list->devices);
    for (int i = 0; i < count; i++) {
        list->devices[i] = describe_device(arena, &gpu, i);
        list->devices[i].compiler = compiler;
    }
}
