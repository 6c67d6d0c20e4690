/* Makes a pipeline of each of a kernel's shaders, binds its arguments, and launches it. */
#include <string.h>

#include "device/kept_code.h"
#include "device/vulkan/vulkan.h"

/* Handles that are not made yet are null, which Vulkan allows to be destroyed. */
struct pipeline {
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline handle;
    bool is_kept;
};

/* One launch. */
struct pass {
    const struct launch *launch;
    struct spirv_shader shader;
    char *constants;
    struct memory uniforms; /* holds the constants, if they are a cbuffer */
    VkDescriptorPool pool;
    VkDescriptorSet set;
    struct pipeline *pipeline;
};

struct kernel {
    struct arena arena;
    size_t count;
    struct pass *passes;
};

struct descriptor {
    uint32_t binding;
    VkDescriptorType type;
    VkDescriptorBufferInfo range;
};

/* A device may drop what strays outside the bound range, so the rear guard band lies inside it,
 * unless the shader would then take it for part of the buffer. */
static VkDescriptorBufferInfo range_of(const struct vulkan *vk, const struct memory *memory,
                                       bool is_measured)
{
    VkDeviceSize size = memory->size + (is_measured ? 0 : memory->margin);
    VkDeviceSize most = vk->adapter.limits.maxStorageBufferRange;
    size = size < most ? size : most;
    return (VkDescriptorBufferInfo){memory->buffer->handle, memory->margin, size ? size : 1};
}

static bool pack_constants(struct vulkan *vk, struct arena *arena, struct pass *pass,
                           const struct device_argument *arguments)
{
    const struct spirv_shader *shader = &pass->shader;
    /* A cbuffer is read in rows of 16 bytes. */
    size_t size = (size_t)shader->constant_bytes / 16 * 16 + 16;
    pass->constants = arena_new(arena, size, 1);
    for (size_t i = 0; i < shader->scalar_count; i++)
        memcpy(pass->constants + shader->scalars[i].offset,
               &vulkan_argument(pass->launch, arguments, false, i)->scalar,
               shader->scalars[i].size);
    if (shader->constants != SPIRV_UNIFORM_BUFFER)
        return true;
    struct device *device = &vk->device;
    size_t most = vk->adapter.limits.maxUniformBufferRange;
    pass->uniforms.size = size < most ? size : most;
    device->class->allocate(device, &pass->uniforms);
    if (pass->uniforms.allocated)
        device->class->write(device, region_inside(&pass->uniforms), pass->constants);
    return pass->uniforms.allocated;
}

static bool create_set(struct vulkan *vk, struct arena *arena, struct pass *pass,
                       const struct descriptor *descriptors, uint32_t count)
{
    static const char doing[] = "binding the arguments";
    VkDescriptorSetLayoutBinding *bindings = arena_new(arena, count, sizeof *bindings);
    for (uint32_t i = 0; i < count; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){descriptors[i].binding, descriptors[i].type, 1,
                                                     VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    VkDescriptorSetLayoutCreateInfo layout = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = count,
        .pBindings = bindings};
    /* Neither count may be zero. */
    const VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, count + 1},
                                          {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1}};
    VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                       .maxSets = 1,
                                       .poolSizeCount = COUNT_OF(sizes),
                                       .pPoolSizes = sizes};
    VkDescriptorSetLayout *set_layout = &pass->pipeline->set_layout;
    if ((!pass->pipeline->is_kept &&
         !vulkan_check(vk, vk->vkCreateDescriptorSetLayout(vk->handle, &layout, NULL, set_layout),
                       doing)) ||
        !vulkan_check(vk, vk->vkCreateDescriptorPool(vk->handle, &pool, NULL, &pass->pool), doing))
        return false;
    VkDescriptorSetAllocateInfo set = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                       .descriptorPool = pass->pool,
                                       .descriptorSetCount = 1,
                                       .pSetLayouts = set_layout};
    if (!vulkan_check(vk, vk->vkAllocateDescriptorSets(vk->handle, &set, &pass->set), doing))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                      .dstSet = pass->set,
                                      .dstBinding = descriptors[i].binding,
                                      .descriptorCount = 1,
                                      .descriptorType = descriptors[i].type,
                                      .pBufferInfo = &descriptors[i].range};
        vk->vkUpdateDescriptorSets(vk->handle, 1, &write, 0, NULL);
    }
    return true;
}

static bool bind_arguments(struct vulkan *vk, struct arena *arena, struct pass *pass,
                           const struct device_argument *arguments, uint32_t uniform_binding)
{
    const struct spirv_shader *shader = &pass->shader;
    struct descriptor *descriptors =
        arena_new(arena, shader->buffer_count + 1, sizeof *descriptors);
    uint32_t count = 0;
    for (; count < shader->buffer_count; count++) {
        const struct spirv_buffer *buffer = &shader->buffers[count];
        const struct device_argument *argument =
            vulkan_argument(pass->launch, arguments, true, buffer->binding);
        descriptors[count] =
            (struct descriptor){buffer->binding, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                range_of(vk, &argument->memory, buffer->is_measured)};
    }
    if (pass->uniforms.allocated)
        descriptors[count++] =
            (struct descriptor){uniform_binding, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
                                range_of(vk, &pass->uniforms, true)};
    return create_set(vk, arena, pass, descriptors, count);
}

static uint32_t pushed_bytes(const struct pass *pass)
{
    return pass->shader.constants == SPIRV_PUSH_CONSTANTS ? pass->shader.constant_bytes : 0;
}

static void create_pipeline(struct vulkan *vk, struct pass *pass)
{
    static const char doing[] = "loading the kernel";
    VkPushConstantRange pushed = {VK_SHADER_STAGE_COMPUTE_BIT, 0, pushed_bytes(pass)};
    VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                         .setLayoutCount = 1,
                                         .pSetLayouts = &pass->pipeline->set_layout,
                                         .pushConstantRangeCount = pushed.size ? 1 : 0,
                                         .pPushConstantRanges = &pushed};
    VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                     .codeSize = 4 * pass->shader.word_count,
                                     .pCode = pass->shader.words};
    VkShaderModule module;
    if (!vulkan_check(
            vk, vk->vkCreatePipelineLayout(vk->handle, &layout, NULL, &pass->pipeline->layout),
            doing) ||
        !vulkan_check(vk, vk->vkCreateShaderModule(vk->handle, &code, NULL, &module), doing))
        return;
    VkComputePipelineCreateInfo pipeline = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = module,
                  .pName = pass->launch->entry},
        .layout = pass->pipeline->layout,
        .basePipelineIndex = -1};
    vulkan_check(vk,
                 vk->vkCreateComputePipelines(vk->handle, VK_NULL_HANDLE, 1, &pipeline, NULL,
                                              &pass->pipeline->handle),
                 doing);
    vk->vkDestroyShaderModule(vk->handle, module, NULL);
}

static void free_pipeline(struct device *device, void *handle)
{
    struct vulkan *vk = DEVICE_AS(struct vulkan, device);
    struct pipeline *pipeline = handle;
    vk->vkDestroyPipeline(vk->handle, pipeline->handle, NULL);
    vk->vkDestroyPipelineLayout(vk->handle, pipeline->layout, NULL);
    vk->vkDestroyDescriptorSetLayout(vk->handle, pipeline->set_layout, NULL);
    free(pipeline);
}

static void load_pass(struct vulkan *vk, struct arena *arena, struct pass *pass,
                      struct bytes module, const struct device_argument *arguments)
{
    uint32_t uniform_binding = vulkan_argument_count(pass->launch, arguments, true);
    struct error error;
    if (spirv_read(arena, module, uniform_binding, &pass->shader, &error) != 0) {
        device_fail(&vk->device, STATUS_LAUNCH_ERROR, "%s: %s", pass->launch->entry, error.message);
        return;
    }
    if (!vulkan_fits(vk, &pass->shader, pass->launch, arguments) ||
        !pack_constants(vk, arena, pass, arguments))
        return;
    /* These three decide the pipeline and its layouts. */
    struct text key = {0};
    text_printf(&key, "%s %u ", pass->launch->entry, uniform_binding);
    text_append(&key, module.data, module.size);
    pass->pipeline = kept_code_find(text_bytes(&key));
    if (!pass->pipeline)
        pass->pipeline = memory_new(1, sizeof *pass->pipeline);
    if (bind_arguments(vk, arena, pass, arguments, uniform_binding) && !pass->pipeline->is_kept) {
        create_pipeline(vk, pass);
        pass->pipeline->is_kept = !device_failed(&vk->device) &&
                                  kept_code_add(text_bytes(&key), pass->pipeline, free_pipeline);
    }
    text_free(&key);
}

struct kernel *vulkan_load(struct device *device, const struct executable *executable,
                           struct device_argument *arguments, struct outcome *outcome)
{
    struct kernel *kernel = memory_new(1, sizeof *kernel);
    kernel->count = executable->plan.launch_count;
    kernel->passes = arena_new(&kernel->arena, kernel->count, sizeof *kernel->passes);
    struct bytes bundle = executable->binary.code;
    for (size_t i = 0; i < kernel->count && !device_failed(device); i++) {
        struct pass *pass = &kernel->passes[i];
        pass->launch = &executable->plan.launches[i];
        load_pass(DEVICE_AS(struct vulkan, device), &kernel->arena, pass,
                  spirv_bundle_take(&bundle), arguments);
        if (!device_failed(device) && (int32_t)pass->shader.shared_bytes > outcome->shared_bytes)
            outcome->shared_bytes = (int32_t)pass->shader.shared_bytes;
    }
    return kernel;
}

void vulkan_unload(struct device *device, struct kernel *kernel)
{
    struct vulkan *vk = DEVICE_AS(struct vulkan, device);
    vulkan_flush(vk);
    for (size_t i = 0; i < kernel->count; i++) {
        struct pass *pass = &kernel->passes[i];
        vk->vkDestroyDescriptorPool(vk->handle, pass->pool, NULL);
        if (pass->pipeline && !pass->pipeline->is_kept)
            free_pipeline(device, pass->pipeline);
        if (pass->uniforms.allocated)
            device->class->release(device, &pass->uniforms);
    }
    arena_free(&kernel->arena);
    free(kernel);
}

/* Both timestamps wait for all that precedes them, so a lap holds no restoring or evicting. */
void vulkan_launch(struct device *device, struct kernel *kernel, size_t lap)
{
    struct vulkan *vk = DEVICE_AS(struct vulkan, device);
    uint32_t query = 2 * (uint32_t)lap;
    if (device_failed(device) || !vulkan_record(vk))
        return;
    vk->vkCmdResetQueryPool(vk->commands, vk->timestamps, query, 2);
    for (size_t i = 0; i < kernel->count && vulkan_record(vk); i++) {
        const struct pass *pass = &kernel->passes[i];
        const uint32_t *grid = pass->launch->grid;
        vk->vkCmdBindPipeline(vk->commands, VK_PIPELINE_BIND_POINT_COMPUTE, pass->pipeline->handle);
        vk->vkCmdBindDescriptorSets(vk->commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                    pass->pipeline->layout, 0, 1, &pass->set, 0, NULL);
        if (pushed_bytes(pass))
            vk->vkCmdPushConstants(vk->commands, pass->pipeline->layout,
                                   VK_SHADER_STAGE_COMPUTE_BIT, 0, pushed_bytes(pass),
                                   pass->constants);
        if (i == 0)
            vk->vkCmdWriteTimestamp(vk->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                    vk->timestamps, query);
        vk->vkCmdDispatch(vk->commands, grid[0], grid[1], grid[2]);
    }
    vk->vkCmdWriteTimestamp(vk->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, vk->timestamps,
                            query + 1);
}
