/* Landlock. Its interface is declared here, since the headers of many clusters predate it. */
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "child/confine.h"

/* The same on every architecture. */
enum { CALL_CREATE_RULESET = 444, CALL_ADD_RULE = 445, CALL_RESTRICT_SELF = 446 };
enum { ASK_VERSION = 1, RULE_PATH_BENEATH = 1, SCOPE_SIGNAL = 1 << 1 };
enum { ABI_REFER = 2, ABI_TRUNCATE = 3, ABI_SCOPES = 6 };

/* Rights that are not named here, such as ioctl on devices, are left alone. */
enum {
    RIGHT_WRITE = 1 << 1,
    RIGHT_READ = 1 << 2,
    RIGHTS_REMOVE_AND_MAKE = 0x1ff << 4,
    RIGHT_REFER = 1 << 13,
    RIGHT_TRUNCATE = 1 << 14,
    RIGHTS_OF_FILES = RIGHT_WRITE | RIGHT_READ | RIGHT_TRUNCATE,
    RIGHTS_ALL = RIGHTS_OF_FILES | RIGHTS_REMOVE_AND_MAKE | RIGHT_REFER,
};

/* Each costs a look-up whenever a child starts, perhaps on a parallel file system. What lies right
 * beside a home is as a rule other people's homes, which a child seldom needs. */
enum { MOST_NEIGHBOURS = 2048, MOST_HOMES = 64 };

struct ruleset_attributes {
    uint64_t files, network, scopes;
};

struct path_rule {
    uint64_t rights;
    int32_t descriptor;
} __attribute__((packed));

struct ruleset {
    int descriptor;
    uint64_t handled;
    struct arena arena;
    /* These hold real paths. In a home folder, every entry whose name starts with a dot is denied.
     * `hidden` has what such entries link to. */
    ARRAY(const char *) homes, hidden;
};

/* A hidden link to any other folder is not followed, as it may lead to a whole file system. */
static const char key_folders[] = ".ssh .aws .azure .gnupg .kube .docker .globus .config";

static const char *const device_patterns[] = {
    "/dev/null", "/dev/zero",    "/dev/nvidia*", "/dev/nvhost*", "/dev/nvgpu",   "/dev/nvmap",
    "/dev/kfd",  "/dev/udmabuf", "/dev/dri",     "/dev/dxg",     "/dev/dma_heap"};

int confine_landlock_abi(void)
{
    long abi = syscall(CALL_CREATE_RULESET, NULL, 0UL, ASK_VERSION);
    return abi > 0 ? (int)abi : 0;
}

static void grant_opened(const struct ruleset *rules, int descriptor, uint64_t rights)
{
    struct stat facts;
    if (descriptor < 0 || fstat(descriptor, &facts) != 0)
        return;
    rights &= S_ISDIR(facts.st_mode) ? RIGHTS_ALL : RIGHTS_OF_FILES;
    struct path_rule rule = {rights & rules->handled, descriptor};
    syscall(CALL_ADD_RULE, rules->descriptor, RULE_PATH_BENEATH, &rule, 0);
}

/* A path that is NULL or missing is passed over. */
static void grant(const struct ruleset *rules, const char *path, int flags, uint64_t rights)
{
    int descriptor = path ? open(path, O_PATH | O_CLOEXEC | flags) : -1;
    grant_opened(rules, descriptor, rights);
    if (descriptor >= 0)
        close(descriptor);
}

/* Takes the next path off a list that has one in each line; NULL at its end. */
static const char *next_path(struct arena *arena, const char **list)
{
    const char *start = *list, *end = start ? strchr(start, '\n') : NULL;
    if (end)
        *list = end + 1;
    return end ? arena_substring(arena, start, end - start) : NULL;
}

static void hide_target(struct ruleset *rules, const char *home, const char *name)
{
    char real[PATH_MAX];
    if (realpath(arena_printf(&rules->arena, "%s/%s", home, name), real) &&
        (file_is_regular(real) || string_matches_any(name, key_folders, false)))
        ARRAY_PUSH(rules->hidden, arena_string(&rules->arena, real));
}

static void find_linked_keys(struct ruleset *rules, const char *home)
{
    DIR *entries = opendir(*home ? home : "/");
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (*entry->d_name == '.' && (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN))
            hide_target(rules, home, entry->d_name);
    if (entries)
        closedir(entries);
    /* On clusters, ~/.cache is often a link to a larger file system. */
    hide_target(rules, home, ".cache/huggingface/token");
    hide_target(rules, home, ".cache/huggingface/stored_tokens");
}

/* The root is "" here. */
static void find_homes(struct ruleset *rules)
{
    const char *list = getenv("LODE_HOMES");
    for (const char *home; (home = next_path(&rules->arena, &list));) {
        ARRAY_PUSH(rules->homes, strcmp(home, "/") == 0 ? "" : home);
        find_linked_keys(rules, rules->homes.items[rules->homes.count - 1]);
    }
}

static void grant_reading_around(struct ruleset *rules, const char *path);

/* Visits only the entries of `folder` that lead to one of the paths. */
static void descend_toward(struct ruleset *rules, const char *folder, const char **paths,
                           size_t count)
{
    size_t length = strlen(folder) + 1;
    for (size_t i = 0; i < count; i++)
        if (path_below(paths[i], folder))
            grant_reading_around(rules, arena_substring(&rules->arena, paths[i],
                                                        length + strcspn(paths[i] + length, "/")));
}

/* Landlock can only allow. So a path is hidden by allowing all that lies beside it, and beside each
 * folder above it. Where such a folder cannot be listed or is very large, as one that holds the
 * homes of a whole site, its other entries stay denied. */
static void grant_reading_around(struct ruleset *rules, const char *path)
{
    bool is_home = false, holds_keys = false, holds_home = false;
    for (size_t i = 0; i < rules->hidden.count; i++) {
        if (strcmp(rules->hidden.items[i], path) == 0)
            return;
        holds_keys |= path_below(rules->hidden.items[i], path) != NULL;
    }
    for (size_t i = 0; i < rules->homes.count; i++) {
        is_home |= strcmp(rules->homes.items[i], path) == 0;
        holds_keys |= path_below(rules->homes.items[i], path) != NULL;
        holds_home |= *path && path_below(rules->homes.items[i], path) &&
                      path_folder_length(rules->homes.items[i]) == strlen(path);
    }
    if (!is_home && !holds_keys) {
        grant(rules, path, O_NOFOLLOW, RIGHT_READ);
        return;
    }
    ARRAY(const char *) names = {0};
    size_t most =
        is_home ? SIZE_MAX : 2 + (holds_home ? MOST_HOMES : MOST_NEIGHBOURS); /* "." and ".." */
    DIR *folder = opendir(*path ? path : "/");
    for (const struct dirent *entry; folder && names.count <= most && (entry = readdir(folder));)
        ARRAY_PUSH(names, arena_string(&rules->arena, entry->d_name));
    bool is_visited = folder && names.count <= most;
    if (folder)
        closedir(folder);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (is_visited && !(is_home && *name == '.') && strcmp(name, ".") != 0 &&
            strcmp(name, "..") != 0)
            grant_reading_around(rules, arena_printf(&rules->arena, "%s/%s", path, name));
    }
    free(names.items);
    if (!is_visited && !is_home) {
        descend_toward(rules, path, rules->homes.items, rules->homes.count);
        descend_toward(rules, path, rules->hidden.items, rules->hidden.count);
    }
}

static void grant_reading(struct ruleset *rules, const char *own_folder)
{
    grant_reading_around(rules, "");
    const char *list = getenv("LODE_READABLE");
    for (const char *path; (path = next_path(&rules->arena, &list));)
        grant(rules, path, 0, RIGHT_READ);
    /* The worker's scratch folder may itself lie in a hidden one. */
    if (own_folder)
        grant(rules, arena_printf(&rules->arena, "%s/..", own_folder), 0, RIGHT_READ);
}

static void grant_drivers_needs(const struct ruleset *rules, const char *own_folder)
{
    for (size_t i = 0; i < COUNT_OF(device_patterns); i++) {
        glob_t found;
        if (glob(device_patterns[i], GLOB_NOSORT, NULL, &found) != 0)
            continue;
        for (size_t j = 0; j < found.gl_pathc; j++)
            grant(rules, found.gl_pathv[j], 0, RIGHTS_OF_FILES);
        globfree(&found);
    }
    /* cuInit fails unless it can name its threads. The descriptor stays open because a rule holds
     * for an inode, and procfs makes a new one for a folder that it has dropped from its cache. */
    grant_opened(rules, open("/proc/self/task", O_PATH | O_CLOEXEC), RIGHTS_OF_FILES);
    const char *mps = getenv("CUDA_MPS_PIPE_DIRECTORY");
    grant(rules, mps ? mps : "/tmp/nvidia-mps", 0, RIGHTS_OF_FILES);
    /* For MPS, ROCm and LLVM's OpenMP, unless that would lay the whole scratch folder open. */
    char shared[PATH_MAX], own[PATH_MAX];
    if (realpath("/dev/shm", shared) &&
        !(own_folder && realpath(own_folder, own) && path_below(own, shared)))
        grant(rules, shared, 0, RIGHTS_ALL);
}

/* Its programs name their threads in folders of /proc that do not exist yet. */
static void grant_commands_needs(const struct ruleset *rules, const char *folder)
{
    static const char *const paths[] = {"/proc", "/dev/ptmx", "/dev/pts", "/dev/infiniband"};
    grant(rules, folder, 0, RIGHTS_ALL);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        grant(rules, paths[i], 0, RIGHTS_OF_FILES);
}

static struct landlock_result enforce(struct ruleset *rules, int abi, const char *command_folder)
{
    bool has_keys = rules->homes.count > 0;
    rules->handled = RIGHT_WRITE | RIGHTS_REMOVE_AND_MAKE | (has_keys ? RIGHT_READ : 0) |
                     (abi >= ABI_REFER ? RIGHT_REFER : 0) |
                     (abi >= ABI_TRUNCATE ? RIGHT_TRUNCATE : 0);
    /* Older kernels take the longer structure as long as what they do not know is zero. */
    struct ruleset_attributes attributes = {.files = rules->handled,
                                            .scopes = abi >= ABI_SCOPES ? SCOPE_SIGNAL : 0};
    rules->descriptor = (int)syscall(CALL_CREATE_RULESET, &attributes, sizeof attributes, 0);
    if (rules->descriptor < 0)
        return (struct landlock_result){0};

    const char *own_folder = getenv("TMPDIR");
    if (has_keys)
        grant_reading(rules, own_folder);
    grant(rules, own_folder, 0, RIGHTS_ALL);
    grant(rules, getenv("LODE_SOURCES"), 0, RIGHTS_ALL);
    grant_drivers_needs(rules, own_folder);
    if (command_folder)
        grant_commands_needs(rules, command_folder);
    bool in_force = syscall(CALL_RESTRICT_SELF, rules->descriptor, 0) == 0;
    close(rules->descriptor);
    return (struct landlock_result){.in_force = in_force,
                                    .scopes_signals = in_force && attributes.scopes,
                                    .hides_keys = in_force};
}

static bool any_holds(struct paths paths, const char *path)
{
    for (size_t i = 0; i < paths.count; i++)
        if (strcmp(paths.items[i], path) == 0 || path_below(path, paths.items[i]))
            return true;
    return false;
}

bool hiding_covers(const struct hiding *hiding, const char *real_path)
{
    bool is_hidden = any_holds(hiding->hidden, real_path);
    for (size_t i = 0; i < hiding->homes.count; i++)
        is_hidden |= path_below(real_path, hiding->homes.items[i]) &&
                     real_path[strlen(hiding->homes.items[i]) + 1] == '.';
    return is_hidden && !any_holds(hiding->readable, real_path);
}

static bool hide_without_landlock(struct ruleset *rules)
{
    ARRAY(const char *) readable = {0};
    const char *list = getenv("LODE_READABLE"), *own_folder = getenv("TMPDIR");
    for (const char *path; (path = next_path(&rules->arena, &list));)
        ARRAY_PUSH(readable, path);
    /* The worker's scratch folder may itself lie in a hidden one. */
    if (own_folder)
        ARRAY_PUSH(readable,
                   arena_substring(&rules->arena, own_folder, path_folder_length(own_folder)));
    char real[PATH_MAX];
    for (size_t i = 0, given = readable.count; i < given; i++)
        if (realpath(readable.items[i], real) && strcmp(real, readable.items[i]) != 0)
            ARRAY_PUSH(readable, arena_string(&rules->arena, real));
    struct hiding hiding = {{rules->homes.items, rules->homes.count},
                            {rules->hidden.items, rules->hidden.count},
                            {readable.items, readable.count}};
    bool hides = confine_mounts(&hiding) || confine_by_tracer(&hiding);
    free(readable.items);
    return hides;
}

struct landlock_result confine_files(const char *command_folder, bool needs_stand_in)
{
    int abi = confine_landlock_abi();
    struct ruleset rules = {0};
    find_homes(&rules);
    struct landlock_result result =
        abi ? enforce(&rules, abi, command_folder) : (struct landlock_result){0};
    if (!result.in_force && needs_stand_in && rules.homes.count)
        result.hides_keys = hide_without_landlock(&rules);
    free(rules.homes.items);
    free(rules.hidden.items);
    arena_free(&rules.arena);
    return result;
}
