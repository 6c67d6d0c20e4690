#include "cli/reproduce_binary.h"

#include <stdio.h>

#include "base/file.h"
#include "core/problem/python.h"

static void put_numbers(struct json_writer *json, const char *key, const uint32_t *numbers,
                        size_t count)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < count; i++)
        json_put_integer(json, NULL, numbers[i]);
    json_end_array(json);
}

static void put_arguments(struct json_writer *json, const struct workload *workload)
{
    json_begin_array(json, "arguments");
    for (size_t i = 0; i < workload->count; i++) {
        const struct operand *operand = &workload->operands[i];
        json_begin_object(json, NULL);
        json_put_string(json, "name", operand->name);
        json_put_string(json, "type", dtype_names[operand->type]);
        if (operand->is_buffer) {
            json_put_integer(json, "count", (int64_t)operand->count);
            json_put_boolean(json, "written", operand->access != ACCESS_IN);
        } else {
            python_put_scalar(json, "value", operand);
        }
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_launches(struct json_writer *json, struct executable executable)
{
    const struct launch_plan *plan = &executable.plan;
    const struct binary *binary = &executable.binary;
    json_begin_array(json, "launches");
    for (size_t i = 0; i < plan->launch_count; i++) {
        const struct launch *launch = &plan->launches[i];
        json_begin_object(json, NULL);
        json_put_string(json, "name", i < binary->name_count ? binary->names[i] : launch->entry);
        put_numbers(json, "block", launch->block, 3);
        put_numbers(json, "grid", launch->grid, 3);
        json_put_integer(json, "shared_bytes", launch->shared_bytes);
        put_numbers(json, "arguments", launch->arguments, launch->argument_count);
        json_put_boolean(json, "cooperative", launch->cooperative);
        json_put_boolean(json, "has_tensor_maps", launch->tensor_maps != NULL);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_object(json, "symbols");
    for (size_t i = 0; i < plan->symbol_count && plan->launch_count + i < binary->name_count; i++)
        json_put_integer(json, binary->names[plan->launch_count + i], plan->symbols[i].argument);
    json_end_object(json);
}

static int save(struct arena *arena, struct compiled_config *compiled, const char *path,
                struct error *error)
{
    const struct entry_form *form = &compiled->form;
    struct outcome outcome = compiled_config_outcome(compiled);
    struct workload workload;
    if (outcome.status != STATUS_OK)
        return error_set(error, ERROR_FAILED, "it cannot be built here (%s): %s",
                         status_names[outcome.status], outcome.message);
    struct executable executable = compiled_config_executable(compiled);
    if (workload_resolve(arena, form->problem, form->size, &workload, error) != 0 ||
        file_replace(path, executable.binary.code, error) != 0)
        return -1;
    struct text out = {0};
    struct json_writer json = {.out = &out};
    json_begin_object(&json, NULL);
    json_put_string(&json, "language", language_names[form->variant->language]);
    json_put_string(&json, "backend", backend_names[compiled->backend]);
    put_arguments(&json, &workload);
    put_launches(&json, executable);
    json_end_object(&json);
    puts(text_string(&out));
    text_free(&out);
    return 0;
}

int binary_export(struct worker_settings settings, const struct placement *placement,
                  const struct entry_form *form, const char *path, struct error *error)
{
    struct scratch scratch = {0};
    if (form->problem->repository)
        return error_set(error, ERROR_INPUT, "a repository has no single binary");
    if (scratch_open(&scratch, error) != 0)
        return -1;
    struct arena arena = {0};
    struct waiter waiter = {0};
    struct compilers *pool = compilers_create(&settings, placement, &scratch);
    struct compiled_config compiled = compiled_config_create(&arena, pool, form);
    for (compilers_advance(pool); !compiled_config_is_settled(&compiled); compilers_advance(pool)) {
        waiter_reset(&waiter, 1);
        compilers_watch(pool, &waiter);
        waiter_wait(&waiter);
    }
    int result = save(&arena, &compiled, path, error);
    waiter_free(&waiter);
    compiled_config_release(&compiled);
    compilers_free(pool);
    scratch_close(&scratch);
    arena_free(&arena);
    return result;
}
