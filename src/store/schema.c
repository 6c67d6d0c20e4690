#include "store/schema.h"

static const char *const value_kind_names[VALUE_KIND_COUNT] = {"integer", "real", "boolean",
                                                               "string"};

/* These describe fields of the type that ROW names at the time. */
#define FIELD(column_name, column_kind, member)                                                    \
    .name = (column_name), .kind = COLUMN_##column_kind, .offset = offsetof(ROW, member),          \
    .size = sizeof(((ROW *)NULL)->member)
#define ENUM(column_name, member, names)                                                           \
    FIELD(column_name, ENUM, member), .labels = (names), .label_count = COUNT_OF(names)
#define REFERENCE(column_name, member, id)                                                         \
    .name = (column_name), .kind = COLUMN_ROW, .offset = offsetof(ROW, member),                    \
    .size = sizeof(uint32_t), .table = &run_tables[id], .required = true
#define LIST(items_table, items, count)                                                            \
    .name = #items_table, .kind = COLUMN_LIST, .offset = offsetof(ROW, items),                     \
    .count_offset = offsetof(ROW, count), .table = &(items_table)
#define TABLE(table_name, row_type, column_list)                                                   \
    .name = (table_name), .row_size = sizeof(row_type), .columns = (column_list),                  \
    .column_count = COUNT_OF(column_list)

#define ROW struct setting
static const struct column setting_columns[] = {
    {FIELD("name", NAME, name), .coded = true, .required = true},
    {ENUM("kind", value.kind, value_kind_names), .coded = true, .required = true},
    {FIELD("value", VALUE, value), .coded = true, .required = true},
    {FIELD("number", NUMBER, value)},
};
#undef ROW

#define ROW struct snapshot_file
static const struct column file_columns[] = {
    {FIELD("path", TEXT, path), .required = true},
    {FIELD("is_data", BOOLEAN, is_data)},
    {FIELD("content", BYTES, content)},
    {FIELD("digest", DIGEST, digest)},
};
#undef ROW

static const struct column sample_columns[] = {
    {.name = "time_ms", .kind = COLUMN_REAL, .size = sizeof(double), .required = true},
};

static const struct column value_columns[] = {
    {.name = "value", .kind = COLUMN_REAL, .size = sizeof(double), .required = true},
};

#define ROW struct counter
static const struct column counter_columns[] = {
    {FIELD("name", NAME, name), .coded = true, .required = true},
    {FIELD("value", REAL, value), .required = true},
};
#undef ROW

static const struct table files = {TABLE("files", struct snapshot_file, file_columns),
                                   .owner = "problem"};
static const struct table sizes = {TABLE("sizes", struct setting, setting_columns),
                                   .owner = "study"};
static const struct table baselines = {TABLE("baselines", struct setting, setting_columns),
                                       .owner = "opening"};
static const struct table parameters = {TABLE("parameters", struct setting, setting_columns),
                                        .owner = "trial"};
static const struct table samples = {TABLE("samples", double, sample_columns), .owner = "trial"};
static const struct table values = {TABLE("values", double, value_columns), .owner = "trial"};
static const struct table counters = {TABLE("counters", struct counter, counter_columns),
                                      .owner = "trial"};

#define ROW struct job_row
static const struct column job_columns[] = {
    {FIELD("command", TEXT, command), .required = true},
    {FIELD("version", TEXT, version)},
    {FIELD("started", REAL, started)},
    {FIELD("ranks", SIGNED, ranks)},
};
#undef ROW

#define ROW struct problem_row
static const struct column problem_columns[] = {
    {FIELD("name", TEXT, name), .required = true},
    {LIST(files, snapshot.files, snapshot.count)},
};
#undef ROW

#define ROW struct device_row
static const struct column device_columns[] = {
    {REFERENCE("job", job, TABLE_JOBS)},
    {FIELD("rank", SIGNED, rank)},
    {FIELD("host", TEXT, host)},
    {FIELD("cores", SIGNED, cores)},
    {ENUM("backend", info.backend, backend_names)},
    {FIELD("is_gpu", BOOLEAN, info.is_gpu)},
    {FIELD("name", NAME, info.name)},
    {FIELD("architecture", NAME, info.architecture)},
    {FIELD("driver", NAME, info.driver)},
    {FIELD("compiler", NAME, info.compiler)},
    {FIELD("uuid", NAME, info.uuid)},
    {FIELD("ordinal", SIGNED, info.ordinal)},
    {FIELD("max_threads", SIGNED, info.limits.max_threads)},
    {FIELD("max_shared_bytes", SIGNED, info.limits.max_shared_bytes)},
    {FIELD("warp_size", SIGNED, info.limits.warp_size)},
    {FIELD("units", SIGNED, info.limits.units)},
    {FIELD("memory_bytes", SIGNED, info.memory_bytes)},
    {FIELD("cache_bytes", SIGNED, info.cache_bytes)},
};
#undef ROW

#define ROW struct study_row
static const struct column study_columns[] = {
    {FIELD("identity", DIGEST, identity), .required = true},
    {FIELD("workload", DIGEST, workload)},
    {FIELD("device_class", DIGEST, device_class)},
    {REFERENCE("problem", problem, TABLE_PROBLEMS)},
    {FIELD("variant", TEXT, variant)},
    {LIST(sizes, size.settings, size.count)},
    {FIELD("device", TEXT, device)},
    {ENUM("cache_policy", cache_policy, cache_policy_names)},
    {FIELD("protocol", TEXT, protocol)},
    {FIELD("flops", REAL, flops)},
    {FIELD("bytes", REAL, bytes)},
    {ENUM("origin", origin, origin_names)},
    {ENUM("objective", objective, objective_names)},
    {FIELD("metric", TEXT, metric)},
    {FIELD("unit", TEXT, unit)},
    {FIELD("maximised", BOOLEAN, maximised)},
    {FIELD("compilation", DIGEST, compilation)},
    {FIELD("edition", UNSIGNED, edition)},
    {FIELD("outdated", REAL, outdated)},
};
#undef ROW

#define ROW struct opening_row
static const struct column opening_columns[] = {
    {REFERENCE("job", job, TABLE_JOBS)},
    {REFERENCE("study", study, TABLE_STUDIES)},
    {FIELD("strategy", TEXT, strategy)},
    {FIELD("seed", UNSIGNED, seed)},
    {FIELD("budget", UNSIGNED, budget)},
    {FIELD("has_baseline", BOOLEAN, has_baseline)},
    {LIST(baselines, baseline.settings, baseline.count)},
    {FIELD("is_baseline_arbitrary", BOOLEAN, is_baseline_arbitrary)},
};
#undef ROW

#define ROW struct trial_row
static const struct column trial_columns[] = {
    {FIELD("id", ID, id), .required = true},
    {REFERENCE("study", study, TABLE_STUDIES)},
    {REFERENCE("device", device, TABLE_DEVICES)},
    {FIELD("phase", ENUM, phase), .labels = phase_names, .label_count = PHASE_CROSS,
     .required = true},
    {FIELD("round", UNSIGNED, round)},
    {LIST(parameters, config.settings, config.count)},
    {FIELD("finished", REAL, finished)},
    {ENUM("status", outcome.status, status_names), .required = true},
    {ENUM("stage", outcome.stage, stage_names)},
    {ENUM("evidence", outcome.evidence, evidence_names)},
    {FIELD("message", TEXT, outcome.message), .coded = true},
    {FIELD("time_ms", REAL, outcome.time_ms)},
    {LIST(samples, outcome.samples_ms, outcome.sample_count)},
    {FIELD("compile_s", REAL, outcome.compile_s)},
    {FIELD("run_s", REAL, outcome.run_s)},
    {FIELD("kernel_s", REAL, outcome.kernel_s)},
    {FIELD("registers", SIGNED, outcome.registers)},
    {FIELD("local_bytes", SIGNED, outcome.local_bytes)},
    {FIELD("shared_bytes", SIGNED, outcome.shared_bytes)},
    {FIELD("occupancy", REAL, outcome.occupancy)},
    {FIELD("waves", REAL, outcome.waves)},
    {FIELD("value", REAL, outcome.value)},
    {FIELD("maximised", BOOLEAN, outcome.maximised)},
    {FIELD("log", TEXT, outcome.log), .coded = true},
    {LIST(values, outcome.values, outcome.value_count)},
    {LIST(counters, outcome.counters.items, outcome.counters.count)},
    {FIELD("battery", SIGNED, outcome.coverage.battery)},
    {FIELD("varied", TEXT, outcome.coverage.varied), .coded = true},
    {FIELD("domain", TEXT, outcome.coverage.domain), .coded = true},
    {FIELD("doubts", TEXT, outcome.coverage.doubts), .coded = true},
    {FIELD("limits", TEXT, outcome.coverage.limits), .coded = true},
};
#undef ROW

#define ROW struct ending_row
static const struct column ending_columns[] = {
    {REFERENCE("job", job, TABLE_JOBS)},     {REFERENCE("study", study, TABLE_STUDIES)},
    {FIELD("reason", TEXT, reason)},         {FIELD("converged", BOOLEAN, converged)},
    {FIELD("space_size", REAL, space_size)},
};
#undef ROW

#define ROW struct check_row
static const struct column check_columns[] = {
    {REFERENCE("device", device, TABLE_DEVICES)},
    {REFERENCE("study", study, TABLE_STUDIES)},
    {FIELD("finished", REAL, finished)},
    {FIELD("time_ms", REAL, time_ms)},
    {FIELD("best_ms", REAL, best_ms)},
    {FIELD("slow", BOOLEAN, slow)},
};
#undef ROW

#define ROW struct proposal_row
static const struct column proposal_columns[] = {
    {REFERENCE("job", job, TABLE_JOBS)},
    {REFERENCE("lineage", lineage, TABLE_STUDIES)},
    {FIELD("generation", UNSIGNED, generation)},
    {FIELD("step", UNSIGNED, step)},
    {FIELD("attempt", UNSIGNED, attempt)},
    {FIELD("variant", TEXT, variant)},
    {FIELD("parent", TEXT, parent)},
    {FIELD("donor", TEXT, donor)},
    {FIELD("base", TEXT, base)},
    {FIELD("transformation", TEXT, transformation)},
    {FIELD("bottleneck", TEXT, bottleneck)},
    {FIELD("system", TEXT, system), .coded = true},
    {FIELD("prompt", TEXT, prompt)},
    {FIELD("settings", TEXT, settings)},
    {FIELD("asked", REAL, asked)},
};
#undef ROW

#define ROW struct reply_row
static const struct column reply_columns[] = {
    {REFERENCE("proposal", proposal, TABLE_PROPOSALS)},
    {FIELD("status", TEXT, status)},
    {FIELD("message", TEXT, message)},
    {FIELD("model", TEXT, model)},
    {FIELD("text", TEXT, text)},
    {FIELD("input_tokens", SIGNED, input_tokens)},
    {FIELD("output_tokens", SIGNED, output_tokens)},
    {FIELD("seconds", REAL, seconds)},
    {FIELD("cost", REAL, cost)},
    {FIELD("received", REAL, received)},
};
#undef ROW

#define ROW struct attempt_row
static const struct column attempt_columns[] = {
    {REFERENCE("proposal", proposal, TABLE_PROPOSALS)},
    {ENUM("fate", fate, fate_names), .required = true},
    {FIELD("message", TEXT, message)},
    {FIELD("diff", TEXT, diff)},
    {FIELD("over_parent", REAL, over_parent)},
    {FIELD("over_original", REAL, over_original)},
    {FIELD("time_ms", REAL, time_ms)},
    {FIELD("value", REAL, value)},
    {FIELD("finished", REAL, finished)},
};
#undef ROW

#define ROW struct input_row
static const struct column input_columns[] = {
    {FIELD("compilation", DIGEST, compilation), .required = true},
    {FIELD("edition", UNSIGNED, edition)},
    {ENUM("language", language, language_names)},
    {FIELD("path", TEXT, path), .coded = true, .required = true},
    {FIELD("digest", DIGEST, digest)},
    {FIELD("problem_file", TEXT, problem_file), .coded = true},
    {FIELD("compiler_file", TEXT, compiler_file), .coded = true},
};
#undef ROW

#define RUN_TABLE(member, row_type, column_list)                                                   \
    TABLE(#member, row_type, column_list), .run_offset = offsetof(struct run, member)

const struct table run_tables[TABLE_COUNT] = {
    [TABLE_JOBS] = {RUN_TABLE(jobs, struct job_row, job_columns)},
    [TABLE_PROBLEMS] = {RUN_TABLE(problems, struct problem_row, problem_columns)},
    [TABLE_DEVICES] = {RUN_TABLE(devices, struct device_row, device_columns)},
    [TABLE_STUDIES] = {RUN_TABLE(studies, struct study_row, study_columns)},
    [TABLE_OPENINGS] = {RUN_TABLE(openings, struct opening_row, opening_columns)},
    [TABLE_TRIALS] = {RUN_TABLE(trials, struct trial_row, trial_columns)},
    [TABLE_ENDINGS] = {RUN_TABLE(endings, struct ending_row, ending_columns)},
    [TABLE_CHECKS] = {RUN_TABLE(checks, struct check_row, check_columns)},
    [TABLE_PROPOSALS] = {RUN_TABLE(proposals, struct proposal_row, proposal_columns)},
    [TABLE_REPLIES] = {RUN_TABLE(replies, struct reply_row, reply_columns)},
    [TABLE_ATTEMPTS] = {TABLE("offspring", struct attempt_row, attempt_columns),
                        .run_offset = offsetof(struct run, attempts)},
    [TABLE_INPUTS] = {RUN_TABLE(inputs, struct input_row, input_columns)},
};
