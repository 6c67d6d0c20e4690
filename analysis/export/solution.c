/* The winner of a suite's task, in that suite's format: KernelBench's ModelNew, or SOL-ExecBench's
 * solution.json. The task's description has the wrapper that calls lode_launch. */
#include <inttypes.h>
#include <string.h>

#include "analysis/export/python_module.h"
#include "analysis/export/trial.h"
#include "base/json_writer.h"
#include "core/problem/admission.h"
#include "core/problem/workload.h"

static const char *string_of(const struct json *object, const char *key)
{
    const struct json *member = json_member(object, key);
    return member && member->string ? member->string : "";
}

static const char *find_obstacle(struct arena *arena, const struct tuned_code *code)
{
    const struct problem *problem = code->problem;
    const struct variant *variant = code->variant;
    if (!problem->task)
        return "it is no KernelBench task or SOL-ExecBench problem; use --format source";
    if (languages[variant->language].is_interpreted)
        return "this is the task's own PyTorch code; --variant picks an answer that was slower";
    if (variant->language != LANGUAGE_TRITON && variant->language != LANGUAGE_CUDA)
        return "the suites take only Triton and CUDA; use --format source";
    if (!*string_of(json_member(problem->task, "wrapper"), "after"))
        return "one of its axes is in no tensor's shape; use --format source";
    for (size_t i = 0; i < variant->step_count; i++)
        if (variant->steps[i].tensor_maps || variant->steps[i].cooperative || variant->symbol_count)
            return "tensor maps, symbols and cooperative launches need a launcher of your own; use "
                   "--format source";
    for (size_t i = 0; i < problem->argument_count; i++)
        if (problem->arguments[i].value && !export_scalar_type(problem->arguments[i].type) &&
            variant->language == LANGUAGE_CUDA)
            return "a scalar has a type that C lacks; use --format source";
    for (size_t i = 0; i < problem->size_count; i++)
        if (!variant_admits(variant, problem->sizes[i], code->limits, code->config))
            return arena_printf(arena, "its constraints rule out %s; --size picks another winner",
                                config_string(arena, problem->sizes[i]));
    return NULL;
}

static void add_python(struct text *out, const struct tuned_code *code)
{
    const struct json *wrapper = json_member(code->problem->task, "wrapper");
    text_printf(out, "%s\n", string_of(wrapper, "before"));
    export_python_module(out, code);
    text_printf(out, "\n\n%s", string_of(wrapper, "after"));
}

static void add_cpp_launch(struct text *out, const struct tuned_code *code,
                           const struct launch *launch, size_t place)
{
    text_printf(out, "        lode_check(%zu, {%u, %u, %u, %u, %u, %u, %u}, {", place,
                launch->grid[0], launch->grid[1], launch->grid[2], launch->block[0],
                launch->block[1], launch->block[2], launch->shared_bytes);
    for (size_t i = 0; i < launch->argument_count; i++)
        text_printf(out, "%s&lode_%s", i ? ", " : "",
                    variant_argument(code->problem, code->variant, launch->arguments[i])->name);
    text_add(out, "});\n");
}

/* Launch shapes are Python's expressions, so the C++ has their values at each workload's size. */
static int add_cpp_size(struct text *out, struct arena *arena, const struct tuned_code *code,
                        struct config size, struct error *error)
{
    const struct json *axes = json_member(json_member(code->problem->task, "wrapper"), "axes");
    struct launch_plan plan;
    if (launch_plan_resolve(arena, code->variant, size, code->limits, code->config, &plan, error) <
        0)
        return -1;
    text_add(out, "    if (true");
    for (size_t i = 0; i < size.count; i++)
        if (json_member(axes, size.settings[i].name))
            text_printf(out, " && lode_%s == %" PRId64, size.settings[i].name,
                        size.settings[i].value.integer);
    text_add(out, ") {\n");
    for (size_t i = 0; i < plan.scratch_count; i++)
        text_printf(out,
                    "        auto held_%zu = torch::empty({%" PRIu64
                    "}, torch::dtype(torch::kUInt8).device(torch::kCUDA));\n"
                    "        void *lode_%s = held_%zu.data_ptr();\n",
                    i, plan.scratch[i].count * dtype_size(plan.scratch[i].type),
                    code->variant->scratch[i].name, i);
    for (size_t i = 0; i < plan.launch_count; i++)
        add_cpp_launch(out, code, &plan.launches[i], i);
    text_add(out, "        return;\n    }\n");
    return 0;
}

static int add_cpp(struct text *out, struct arena *arena, const struct tuned_code *code,
                   struct error *error)
{
    const struct problem *problem = code->problem;
    const struct json *axes = json_member(json_member(problem->task, "wrapper"), "axes");
    text_add(out, "#include <c10/cuda/CUDAStream.h>\n#include <torch/extension.h>\n\n" CUDA_LAUNCHER
                  ";\n\n"
                  "static void lode_check(int launch, std::vector<unsigned> shape, "
                  "std::vector<void *> arguments)\n{\n"
                  "    int error = lode_run(launch, shape.data(), arguments.data(), "
                  "c10::cuda::getCurrentCUDAStream().stream());\n"
                  "    TORCH_CHECK(error == 0, \"the launch failed with CUDA error \", "
                  "error);\n}\n\nvoid run(");
    struct text body = {0};
    for (size_t i = 0; i < problem->argument_count; i++) {
        const struct argument *argument = &problem->arguments[i];
        const char *name = argument->name, *comma = i ? ", " : "";
        const char *type = argument->count ? "" : export_scalar_type(argument->type);
        const char *ending = dtype_is_floating(argument->type) ? "" : "_t";
        if (argument->count) {
            text_printf(out, "%storch::Tensor given_%s", comma, name);
            if (argument->access == ACCESS_IN)
                text_printf(&body, "    given_%s = given_%s.contiguous();\n", name, name);
            text_printf(&body, "    void *lode_%s = given_%s.data_ptr();\n", name, name);
        } else if (json_member(axes, name)) {
            text_printf(&body, "    %s%s lode_%s = given_%s;\n", type, ending, name,
                        string_of(axes, name));
        } else {
            text_printf(out, "%s%s%s lode_%s", comma, type, ending, name);
        }
    }
    text_printf(out, ")\n{\n%s", text_string(&body));
    text_free(&body);
    for (size_t i = 0; i < problem->size_count; i++)
        if (add_cpp_size(out, arena, code, problem->sizes[i], error) < 0)
            return -1;
    text_add(
        out,
        "    TORCH_CHECK(false, \"this solution has launches only for its problem's "
        "workloads\");\n}\n\n"
        "PYBIND11_MODULE(TORCH_EXTENSION_NAME, module)\n{\n    module.def(\"run\", &run);\n}\n");
    return 0;
}

static void put_source(struct json_writer *json, const char *path, struct text *content)
{
    json_begin_object(json, NULL);
    json_put_string(json, "path", path);
    json_put_string(json, "content", text_string(content));
    json_end_object(json);
    text_resize(content, 0);
}

static int write_sol_solution(struct text *out, struct arena *arena, const struct tuned_code *code,
                              const char *remark, struct error *error)
{
    bool is_triton = code->variant->language == LANGUAGE_TRITON;
    struct json_writer json = {.out = out};
    struct text text = {0};
    int result = 0;
    json_begin_object(&json, NULL);
    json_put_string(&json, "name", code->variant->name);
    json_put_string(&json, "definition",
                    string_of(json_member(code->problem->task, "problem"), "name"));
    json_put_string(&json, "author", "lode");
    json_put_string(&json, "description", remark);
    json_begin_object(&json, "spec");
    json_put_literal(&json, "languages", is_triton ? "[\"triton\"]" : "[\"cuda_cpp\"]");
    json_put_literal(&json, "target_hardware", "[\"B200\", \"LOCAL\"]");
    json_put_string(&json, "entry_point", is_triton ? "kernel.py::run" : "main.cpp::run");
    json_put_boolean(&json, "destination_passing_style", true);
    if (!is_triton) {
        export_put_cuda_options(&text, code);
        json_begin_object(&json, "compile_options");
        json_put_literal(&json, "cuda_cflags", text_string(&text));
        json_end_object(&json);
        text_resize(&text, 0);
    }
    json_end_object(&json);
    json_begin_array(&json, "sources");
    (is_triton ? add_python : export_cuda_with_launcher)(&text, code);
    put_source(&json, is_triton ? "kernel.py" : "kernel.cu", &text);
    if (!is_triton && (result = add_cpp(&text, arena, code, error)) == 0)
        put_source(&json, "main.cpp", &text);
    json_end_array(&json);
    json_end_object(&json);
    text_add(out, "\n");
    text_free(&text);
    return result;
}

static int write_solution(struct export_job *job, struct arena *arena,
                          const struct exported_trial *chosen, struct error *error)
{
    const struct trial_row *trial = chosen->trial;
    const struct study_row *study = &job->run->studies.items[trial->study];
    struct program program;
    struct tuned_code code = {chosen->problem,
                              chosen->variant,
                              study->size,
                              trial->config,
                              &job->run->devices.items[trial->device].info.limits,
                              &program};
    const char *obstacle = variant_has_secret_option(code.variant)
                               ? "one of its options holds what looks like a secret"
                               : find_obstacle(arena, &code);
    if (obstacle)
        return error_set(error, ERROR_INPUT, "no solution for '%s': %s", code.problem->name,
                         obstacle);
    if (program_resolve(arena, code.variant, code.size, code.limits, code.config, &program, error) <
        0)
        return -1;
    char *remark =
        arena_printf(arena, "Tuned by lode: trial %s%s%s", trial_id_format(trial->id).text,
                     chosen->limits ? ", " : "", chosen->limits ? chosen->limits : "");
    if (strcmp(string_of(code.problem->task, "suite"), "KernelBench") != 0)
        return write_sol_solution(&job->out, arena, &code, remark, error);
    for (char *at = remark; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    text_printf(&job->out, "# %s\n", remark);
    add_python(&job->out, &code);
    return 0;
}

int export_solution(struct export_job *job, struct error *error)
{
    return export_one_trial(job, write_solution, job->unverified, error);
}
