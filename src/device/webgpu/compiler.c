/* Checks a WGSL program on its adapter. WebGPU has no binaries, so the program's text stands for
 * one. Making each pipeline here leaves its machine code in Mesa's cache for the executor; NVIDIA's
 * driver compiles it again there. */
#include <string.h>

#include "core/problem/wgsl_workgroup.h"
#include "device/webgpu/webgpu.h"

WGPUShaderModule webgpu_create_module(struct webgpu *gpu, const char *text)
{
    WGPUShaderSourceWGSL source = {.chain.sType = WGPUSType_ShaderSourceWGSL,
                                   .code = {text, strlen(text)}};
    return wgpu.DeviceCreateShaderModule(
        gpu->handle, &(WGPUShaderModuleDescriptor){.nextInChain = &source.chain});
}

WGPUComputePipeline webgpu_create_pipeline(struct webgpu *gpu, WGPUShaderModule module,
                                           const char *entry, WGPUPipelineLayout layout)
{
    WGPUComputePipelineDescriptor pipeline = {
        .layout = layout, .compute = {.module = module, .entryPoint = {entry, strlen(entry)}}};
    return wgpu.DeviceCreateComputePipeline(gpu->handle, &pipeline);
}

/* Browsers demand `enable subgroups;`, while wgpu-native has subgroups and refuses that name. */
static void blank_subgroups_directive(char *text)
{
    for (struct c_token token = c_token_first(text); token.kind != C_END;
         token = c_token_next(token)) {
        if (!c_token_is(token, "enable"))
            continue;
        struct c_token before = token, name = c_token_next(token);
        for (; name.kind != C_END && !c_token_is(name, ";") && !c_token_is(name, "subgroups");
             name = c_token_next(name))
            before = name;
        if (!c_token_is(name, "subgroups"))
            continue;
        struct c_token after = c_token_next(name);
        bool is_first = before.text.data == token.text.data;
        const struct c_token blanks[] = {name, c_token_is(after, ",") || is_first ? after : before,
                                         is_first && c_token_is(after, ";") ? token : name};
        for (size_t i = 0; i < COUNT_OF(blanks); i++)
            memset(text + (blanks[i].text.data - text), ' ', blanks[i].text.size);
    }
}

/* WGSL promises that workgroup memory starts as zeros. Browsers add code for that, and wgpu-native
 * does not, so lode does. The text is first compiled as it is, so that errors quote only that. */
static WGPUShaderModule create_zeroing_module(struct webgpu *gpu, struct arena *arena, char **text)
{
    WGPUShaderModule module = webgpu_create_module(gpu, *text);
    if (device_failed(&gpu->device))
        return module;
    struct text zeroing = {0};
    wgsl_print_zeroing(&zeroing, *text);
    if (zeroing.size != strlen(*text)) {
        *text = arena_string(arena, text_string(&zeroing));
        wgpu.ShaderModuleRelease(module);
        module = webgpu_create_module(gpu, *text);
    }
    text_free(&zeroing);
    return module;
}

static void webgpu_compile(struct arena *arena, const struct compile_request *request,
                           struct compile_reply *reply)
{
    if (request->symbol_count || request->option_count) {
        reply->status = STATUS_COMPILE_ERROR;
        reply->log = request->symbol_count
                         ? "WGSL has no symbols to fill; pass the data as a buffer"
                         : "WGSL takes no compiler options";
        return;
    }
    struct error error;
    struct webgpu *gpu = webgpu_connect(&request->device, &error);
    if (!gpu) {
        reply->status = STATUS_INFRASTRUCTURE;
        reply->log = arena_string(arena, error.message);
        return;
    }
    char *text = arena_string(arena, request->text);
    blank_subgroups_directive(text);
    struct device_fault *fault = &gpu->device.fault;
    WGPUShaderModule module = create_zeroing_module(gpu, arena, &text);
    for (size_t i = 0; i < request->entry_count && !device_failed(&gpu->device); i++)
        wgpu.ComputePipelineRelease(webgpu_create_pipeline(gpu, module, request->entries[i], NULL));
    wgpu.ShaderModuleRelease(module);
    /* A driver may free pipelines only at a submission, so an empty one follows. */
    webgpu_record(gpu);
    webgpu_flush(gpu);
    /* A compiler that has lost its device ends, and the pool replaces it. */
    if (fault->fatal)
        abort();
    reply->status = fault->status == STATUS_LAUNCH_ERROR ? STATUS_COMPILE_ERROR : fault->status;
    reply->log = arena_string(arena, text_string(&gpu->message));
    reply->binary.code = (struct bytes){text, strlen(text)};
    text_resize(&gpu->message, 0);
    *fault = (struct device_fault){.status = STATUS_OK};
}

const struct compiler_class webgpu_compiler = {webgpu_compile};
