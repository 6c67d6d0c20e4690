/* wgpu-native tells neither a shader's workgroup size nor its workgroup memory, and does not hold
 * the latter to the limit, as browsers do. But it says whether a `const_assert` holds, so these are
 * found by asking it questions about a module that has only the shader's constants and types. */
#include "core/problem/wgsl_workgroup.h"
#include "device/webgpu/webgpu.h"

/* lode sets no override when it makes a pipeline, so each is a constant too. */
static void print_constants(struct text *out, const struct wgsl_module *module)
{
    for (size_t i = 0; i < module->count; i++) {
        const struct wgsl_declaration *item = &module->declarations[i];
        struct c_token keyword = wgsl_token_first(item->start);
        bool is_override = c_token_is(keyword, "override");
        if (c_token_is(keyword, "fn") || c_token_is(keyword, "var") ||
            (is_override && !item->equals))
            continue;
        const char *start = item->start + (is_override ? keyword.text.size : 0);
        text_printf(out, "%s%.*s\n", is_override ? "const" : "", (int)(item->end - start), start);
    }
}

static bool holds(struct webgpu *gpu, const struct text *constants, const char *name,
                  const char *relation, uint32_t value)
{
    struct text text = {0};
    text_printf(&text, "%sconst_assert %s %s %uu;", text_string(constants), name, relation, value);
    wgpu.ShaderModuleRelease(webgpu_create_module(gpu, text_string(&text)));
    text_free(&text);
    bool is_true = !device_failed(&gpu->device);
    if (!gpu->device.fault.fatal) {
        gpu->device.fault = (struct device_fault){.status = STATUS_OK};
        text_resize(&gpu->message, 0);
    }
    return is_true;
}

static uint32_t find_bytes(struct webgpu *gpu, const struct text *constants, uint32_t most)
{
    uint32_t low = 0, high = most / WGSL_WORKGROUP_STEP + 1;
    /* Many shaders have none, so that is tried first. */
    for (uint32_t steps = 0; low < high; steps = (low + high) / 2)
        if (holds(gpu, constants, "lode_bytes", "<=", steps * WGSL_WORKGROUP_STEP))
            high = steps;
        else
            low = steps + 1;
    return low * WGSL_WORKGROUP_STEP;
}

int32_t webgpu_check_workgroup(struct webgpu *gpu, const struct wgsl_module *module,
                               const struct launch *launch)
{
    const struct wgsl_declaration *entry = wgsl_find(module, launch->entry);
    if (!entry)
        return -1;
    const uint32_t *block = launch->block, most = gpu->limits.maxComputeWorkgroupStorageSize;
    struct text constants = {0};
    print_constants(&constants, module);
    text_add(&constants, "const lode_bytes = ");
    wgsl_print_workgroup_bytes(&constants, module);
    text_add(&constants, ";\nconst lode_misfits = 0u");
    for (size_t axis = 0; axis < 3; axis++)
        text_printf(&constants, " + u32(u32(%s) != %uu)",
                    entry->workgroup_size[axis] ? entry->workgroup_size[axis] : "1", block[axis]);
    text_add(&constants, ";\n");
    /* If neither of these holds, the questions cannot be put. */
    bool fits = holds(gpu, &constants, "lode_misfits", "==", 0);
    if (!fits && holds(gpu, &constants, "lode_misfits", "!=", 0))
        device_fail(&gpu->device, STATUS_LAUNCH_ERROR,
                    "%s has another @workgroup_size than the problem's block, [%u, %u, %u]",
                    launch->entry, block[0], block[1], block[2]);
    int32_t bytes = fits ? (int32_t)find_bytes(gpu, &constants, most) : -1;
    if (bytes > (int64_t)most)
        device_fail(&gpu->device, STATUS_RESOURCE_LIMIT,
                    "%s needs more workgroup memory than the %u bytes that the adapter allows",
                    launch->entry, most);
    text_free(&constants);
    return bytes;
}
