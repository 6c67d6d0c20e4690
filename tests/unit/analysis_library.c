/* liblode, on a table exported from a made-up run. */
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/random.h"
#include "export_fixture.h"
#include "runtime/learnt_file.h"
#include "store/import/recording.h"
#include "store/merge.h"

enum { BLOCKS = 40, WRONG_BLOCK = 31 };

static const char problem_text[] =
    "{'lode': 1, 'name': 'saxpy', 'sizes': [{'n': 5040}], 'size_constraints': ['n >= 1'],"
    " 'arguments': [{'name': 'y', 'type': 'float32', 'count': 'n', 'access': 'out'}],"
    " 'variants': [{'name': 'v', 'language': 'cuda', 'source': 'k.cu', 'entry': 'k<BLOCK>',"
    "  'parameters': {'BLOCK': 'range(1, 41)'}, 'constraints': ['BLOCK != 30 or n % 30 == 0'],"
    "  'block': ['BLOCK'], 'grid': ['ceil(n / BLOCK)'], 'shared_bytes': '4 * BLOCK'}]}";

/* "Big GPU" is best at BLOCK=30, and the other device at BLOCK=20. */
static struct run *make_run(void **state, const char *source)
{
    write_file(state, "k.cu", source);
    struct run *run = run_of_problem(state, problem_text);
    run_add_job(run, &(struct job_row){"lode tune", "1", 1.7e9, 1});
    for (uint32_t device = 0; device < 2; device++) {
        struct device_info info = {.is_gpu = true,
                                   .name = string_intern(device ? "Small GPU" : "Big GPU"),
                                   .architecture =
                                       string_intern(device ? "gfx90a:xnack-" : "sm_90"),
                                   .limits = typical_device_limits};
        run_add_device(run, &(struct device_row){.host = "node", .info = info});
        uint32_t study = add_study(run, "v", 5040, 0);
        run->studies.items[study].device = info.name;
        run->studies.items[study].device_class = digest_named(info.name);
        for (int block = 1; block <= BLOCKS; block++) {
            double off = block - (device ? 20 : 30.1);
            struct trial_row *trial = add_trial(run, study, 0, block, 1 + off * off / 100);
            trial->device = device;
            if (device && block == WRONG_BLOCK)
                trial->outcome = outcome_of(STATUS_WRONG_RESULT, STAGE_CHECK, "");
        }
    }
    add_trial(run, 0, 1, 30, 1);
    return run;
}

static void ship(void **state, struct run *run)
{
    export_whole(run, "table", path_in(state, "t"));
    run_free(run);
}

#define SOURCE "template <int B> __global__ void k(float *y) {}"

static int table_setup(void **state)
{
    int result = folder_setup(state);
    ship(state, make_run(state, SOURCE));
    return result;
}

static lode_table *open_table(void **state)
{
    lode_options options = LODE_OPTIONS_INIT;
    options.learnt_path = path_in(state, "learnt");
    lode_table *table = lode_open(path_in(state, "t"), &options, NULL);
    assert_non_null(table);
    return table;
}

static lode_query query_for(const char *device, const lode_size *size)
{
    return (lode_query){sizeof(lode_query), "saxpy", size, 1, .device = device};
}

static lode_site *site_at(lode_table *table, const char *device, int64_t n)
{
    lode_size size = {"n", n};
    lode_query query = query_for(device, &size);
    return lode_find(table, &query, NULL);
}

static int64_t block_of(const lode_config *config)
{
    return lode_config_integer(config, "BLOCK", -1);
}

static void expect(const lode_config *config, lode_match match, int64_t block)
{
    assert_string_equal(lode_match_name(lode_config_match(config)), lode_match_name(match));
    assert_int_equal(block_of(config), block);
}

static int accept_small(const lode_config *config, void *limit)
{
    return block_of(config) <= *(const int *)limit;
}

TEST(matches_keep_the_constraints)
{
    lode_table *table = open_table(state);
    const lode_config *config = lode_ask(site_at(table, "Big GPU", 5040));
    expect(config, LODE_MATCH_EXACT, 30);
    assert_true(lode_config_verified(config) && lode_settled(site_at(table, "Big GPU", 5040)));
    assert_false(lode_config_verified(lode_ask(site_at(table, "Small GPU", 5040))));
    expect(lode_ask(site_at(table, "Big GPU", 60)), LODE_MATCH_NEAREST, 30);
    config = lode_ask(site_at(table, "Big GPU", 61)); /* the runner-up was wrong elsewhere */
    expect(config, LODE_MATCH_NEAREST, 29);
    const lode_launch *launch = lode_config_launch(config, 0);
    assert_string_equal(launch->entry, "k<29>");
    assert_true(launch->block[0] == 29 && launch->grid[0] == 3 && launch->grid[1] == 1 &&
                launch->shared_bytes == 116 && !lode_config_launch(config, 1));
    expect(lode_ask(site_at(table, NULL, 5040)), LODE_MATCH_FALLBACK, 25);

    lode_error error;
    lode_size size = {"n", 5040};
    lode_query query = query_for("New GPU", &size);
    query.architecture = "gfx90a:sramecc+";
    expect(lode_lookup(table, &query, NULL), LODE_MATCH_NEAREST, 20);
    query.max_threads = 16;
    expect(lode_lookup(table, &query, NULL), LODE_MATCH_NEAREST, 16);
    query = query_for("Big GPU", &size);
    query.units = 14; /* a slice of it */
    expect(lode_lookup(table, &query, NULL), LODE_MATCH_NEAREST, 30);
    size.value = 0;
    assert_null(lode_lookup(table, &query, &error));
    assert_int_equal(error.status, LODE_ERROR_NO_CONFIG);
    size.name = "m";
    assert_null(lode_lookup(table, &query, &error));
    assert_contains(error.message, "it has saxpy(n)");
    lode_close(table);

    lode_options options = LODE_OPTIONS_INIT;
    options.accept = accept_small;
    options.context = &(int){1};
    table = lode_open(path_in(state, "t"), &options, NULL);
    lode_site *site = site_at(table, "Big GPU", 5040);
    expect(lode_ask(site), LODE_MATCH_EXACT, 1);
    lode_report_failure(lode_ask(site));
    assert_null(lode_ask(site));
    lode_close(table);
}

/* As the first release's header had them. They must not change with lode.h. */
struct first_options {
    size_t struct_size;
    const char *learnt_path;
    double overhead;
    size_t trials;
    int (*accept)(const lode_config *config, void *context);
    void *context;
};

struct first_query {
    size_t struct_size;
    const char *problem;
    const lode_size *sizes;
    size_t size_count;
    const char *device, *architecture;
    int64_t max_threads, max_shared_bytes, warp_size, units;
};

TEST(earlier_programs_work_and_later_ones_are_refused)
{
    union {
        struct first_options first;
        lode_options current;
    } options = {{sizeof options.first, NULL, 0.05, 20, accept_small, &(int){7}}};
    union {
        struct first_query first;
        lode_query current;
    } query = {{sizeof query.first, "saxpy", &(lode_size){"n", 5040}, 1, "Big GPU", .units = 14}};
    lode_error error;
    lode_table *table = lode_open(path_in(state, "t"), &options.current, &error);
    expect(lode_lookup(table, &query.current, &error), LODE_MATCH_NEAREST, 7);

    for (int later = 0; later < 2; later++) {
        options.first.struct_size = later ? sizeof(lode_options) + 8 : sizeof options.first - 8;
        query.first.struct_size = later ? sizeof(lode_query) + 8 : sizeof query.first - 8;
        assert_null(lode_open(path_in(state, "t"), &options.current, &error));
        assert_int_equal(error.status, later ? LODE_ERROR_VERSION : LODE_ERROR_USAGE);
        assert_contains(error.message, "LODE_OPTIONS_INIT");
        assert_null(lode_find(table, &query.current, &error));
        assert_int_equal(error.status, later ? LODE_ERROR_VERSION : LODE_ERROR_USAGE);
        assert_contains(error.message, "LODE_QUERY_INIT");
    }
    lode_close(table);
}

/* The new device is best at BLOCK=12, and cannot run BLOCK=25, which is the portable choice. */
static double true_ms(int64_t block)
{
    return 1 + fabs((double)block - 12) / 8;
}

/* Gives the time spent, over what it would have been with no trials. */
static double live(lode_site *site, uint64_t seed, int calls, bool *tried)
{
    struct random random = {seed};
    double spent = 0, needed = 0;
    for (; calls > 0 && !lode_settled(site); calls--) {
        const lode_config *config = lode_ask(site);
        int64_t block = block_of(config);
        double noise = (tried[block] ? 1 : 10) * (1 + 0.05 * random_uniform(&random));
        tried[block] = true;
        if (block == 25) {
            lode_report_failure(config);
            continue;
        }
        spent += true_ms(block);
        needed += true_ms(block_of(lode_ask(site))); /* a trial is handed out only once */
        lode_report(config, true_ms(block) * noise * (random_below(&random, 20) ? 1 : 5));
    }
    return spent / needed;
}

static void learn(lode_table *table, int64_t n, int calls)
{
    live(site_at(table, "New GPU", n), 1, calls, (bool[BLOCKS + 1]){0});
}

TEST(learns_within_its_overhead)
{
    lode_table *table = lode_open(path_in(state, "t"), NULL, NULL);
    for (int seed = 0; seed < 10; seed++) {
        lode_site *site = site_at(table, "New GPU", 61 + seed);
        for (int i = 0; i < 3; i++)
            assert_int_equal(block_of(lode_ask(site)), 25);
        lode_report(lode_ask(site), NAN);
        bool tried[BLOCKS + 1] = {0};
        assert_true(live(site, seed, 50000, tried) <
                    1 + 0.05 * 1.05); /* timings are up to 5% long */
        int count = 0;
        for (int i = 0; i <= BLOCKS; i++)
            count += tried[i];
        assert_true(lode_settled(site) && count == 20 && !tried[30] && !tried[WRONG_BLOCK]);
        assert_in_range(block_of(lode_ask(site)), 11, 13);
    }
    lode_close(table);
}

static struct run *with_learnt(void **state, const char *source)
{
    struct error error;
    struct run *run = make_run(state, source);
    struct run *learnt = run_read_any(path_in(state, "learnt"), &error);
    assert_non_null(learnt);
    assert_int_equal(run_merge(run, learnt, "learnt").trials, 41); /* one site has only a failure */
    assert_int_equal(run_merge(run, learnt, "learnt").trials, 0);
    run_free(learnt);
    return run;
}

TEST(lessons_merge_carry_on_and_return_to_the_table)
{
    lode_table *first = open_table(state), *second = open_table(state);
    learn(first, 61, 50000);
    learn(second, 62, 300);
    learn(second, 63, 10);
    int64_t winner = block_of(lode_ask(site_at(first, "New GPU", 61)));
    lode_close(second);
    lode_close(first);
    lode_table *table = open_table(state);
    assert_true(lode_settled(site_at(table, "New GPU", 61)));
    assert_int_equal(block_of(lode_ask(site_at(table, "New GPU", 61))), winner);
    lode_close(table);
    bool settled = false;
    for (int life = 0; life < 100 && !settled; life++) {
        table = open_table(state);
        assert_int_not_equal(block_of(lode_ask(site_at(table, "New GPU", 63))), 25);
        learn(table, 62, 400);
        settled = lode_settled(site_at(table, "New GPU", 62));
        lode_close(table);
    }
    assert_true(settled);

    ship(state, with_learnt(state, SOURCE));
    table = lode_open(path_in(state, "t"), NULL, NULL);
    const lode_config *config = lode_ask(site_at(table, "New GPU", 61));
    expect(config, LODE_MATCH_EXACT, winner);
    assert_string_equal(lode_config_origin(config), "learnt");
    assert_true(!lode_config_verified(config) && lode_config_launch(config, 0));
    lode_close(table);

    ship(state, with_learnt(state, SOURCE " int changed;"));
    table = open_table(state);
    expect(lode_ask(site_at(table, "New GPU", 61)), LODE_MATCH_FALLBACK, 25);
    lode_close(table);
}

TEST(saving_spares_what_is_not_its_own)
{
    lode_table *table = open_table(state);
    learn(table, 61, 10);
    bool root = geteuid() == 0 && seteuid(65534) == 0;
    assert_true(root || chmod(*state, 0500) == 0);
    lode_error error;
    lode_status status = lode_save(table, &error);
    assert_int_equal(root ? seteuid(0) : chmod(*state, 0700), 0);
    assert_int_equal(status, LODE_OK);
    write_file(state, "learnt", "my thesis");
    lode_close(open_table(state));
    assert_int_equal(lode_save(table, &error), LODE_ERROR_FORMAT);
    assert_contains(error.message, "is not a file of what liblode has learnt");
    assert_int_equal(unlink(path_in(state, "learnt")), 0);
    lode_close(table);
    assert_true(file_is_regular(path_in(state, "learnt")));
}

TEST(a_header_has_macros_for_each_architecture)
{
    struct run *run = make_run(state, SOURCE);
    struct error error;
    struct text header = {0};
    export_whole(run, "header", path_in(state, "t.h"));
    assert_int_equal(file_read(path_in(state, "t.h"), 1 << 20, &header, &error), 0);
    const char *at = text_string(&header);
    const char *const parts[] = {"#if TUNED_CUDA_ARCH == 900\n",
                                 "p_BLOCK 30\n#elif defined(__gfx90a__)\n", "p_BLOCK 20\n#else\n",
                                 "p_BLOCK 25\n#endif\n"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        at = strstr(at, parts[i]);
        assert_non_null(at);
    }
    text_free(&header);
    run_free(run);
}

static void *work(void *table)
{
    /* If each thread had a cold first call, two of those could agree, and pass for the true time.
     */
    bool tried[BLOCKS + 1];
    memset(tried, true, sizeof tried);
    for (int64_t n = 61; n < 65; n++) {
        live(site_at(table, "New GPU", n), 1, INT32_MAX, tried);
        lode_save(table, NULL);
    }
    return NULL;
}

TEST(threads_share_sites)
{
    lode_table *table = open_table(state);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, table), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    lode_close(table);
    table = open_table(state);
    for (int64_t n = 61; n < 65; n++)
        assert_true(true_ms(block_of(lode_ask(site_at(table, "New GPU", n)))) < true_ms(24));
    lode_close(table);
}

static void reseal(struct text *file)
{
    uint32_t sum = checksum_of((struct bytes){file->data + 12, file->size - 12});
    for (int i = 0; i < 4; i++)
        file->data[8 + i] = (char)(sum >> 8 * i);
}

TEST(bad_files_are_refused)
{
    struct text file = {0};
    struct error cause;
    lode_error error;
    assert_int_equal(file_read(path_in(state, "t"), 1 << 20, &file, &cause), 0);
    for (size_t size = 1; size < file.size; size++) {
        assert_null(lode_open_memory(file.data, size, NULL, &error));
        assert_contains(error.message, "cut short");
    }
    struct random random = {7};
    int opened = 0;
    for (int i = 0; i < 3000; i++) {
        struct text copy = {0};
        text_append(&copy, file.data, file.size);
        size_t at = random_below(&random, file.size);
        copy.data[at] = (char)(copy.data[at] ^ (1 + random_below(&random, 255)));
        assert_null(lode_open_memory(copy.data, copy.size, NULL, &error));
        assert_int_equal(error.status, LODE_ERROR_FORMAT);
        reseal(&copy); /* the checksum is not the only guard */
        lode_table *table = lode_open_memory(copy.data, copy.size, NULL, &error);
        lode_site *site = site_at(table, i % 2 ? "Big GPU" : "New GPU", 61);
        for (int call = 0; call < 3; call++)
            lode_report(lode_ask(site), 1);
        opened += site != NULL;
        lode_close(table);
        text_free(&copy);
    }
    assert_in_range(opened, 100, 2900);
    file.data[12] = 2; /* a later format that this reader can still use */
    reseal(&file);
    lode_table *table = lode_open_memory(file.data, file.size, NULL, &error);
    assert_non_null(table);
    lode_close(table);
    file.data[16] = 2;
    reseal(&file);
    assert_null(lode_open_memory(file.data, file.size, NULL, &error));
    assert_int_equal(error.status, LODE_ERROR_VERSION);
    assert_null(lode_open(path_in(state, "p.json"), NULL, &error));
    assert_contains(error.message, "p.json is not a table");
    assert_null(lode_open(path_in(state, "none"), NULL, &error));
    assert_contains(error.message, "No such file");
    text_free(&file);
}

#define TABLE_TEST(name) cmocka_unit_test_setup_teardown(name, table_setup, folder_teardown)

int main(void)
{
    log_set_quiet(true);
    const struct CMUnitTest tests[] = {
        TABLE_TEST(matches_keep_the_constraints),
        TABLE_TEST(earlier_programs_work_and_later_ones_are_refused),
        TABLE_TEST(learns_within_its_overhead),
        TABLE_TEST(lessons_merge_carry_on_and_return_to_the_table),
        TABLE_TEST(saving_spares_what_is_not_its_own),
        FOLDER_TEST(a_header_has_macros_for_each_architecture),
        TABLE_TEST(threads_share_sites),
        TABLE_TEST(bad_files_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
