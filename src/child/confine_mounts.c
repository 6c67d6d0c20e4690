/* Hides the hidden files at home where there is no Landlock, by mounting over them in a namespace
 * of the process's own. A user without privileges can do that where rootless containers work. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "child/confine.h"

/* A readable place that lies in a hidden folder, opened before that is covered. */
struct kept {
    const char *path;
    int descriptor;
};

static bool write_setting(const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    bool written = file >= 0 && file_write_all(file, (struct bytes){text, strlen(text)}) == 0;
    if (file >= 0)
        close(file);
    return written;
}

static bool enter_as_user(struct arena *arena)
{
    const char *user = arena_printf(arena, "%u %u 1", geteuid(), geteuid()),
               *group = arena_printf(arena, "%u %u 1", getegid(), getegid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
           write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/uid_map", user) && write_setting("/proc/self/gid_map", group);
}

static bool make_private(void)
{
    return mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

/* Some systems grant a namespace and then nothing in it. Nobody can leave one, so a copy of the
 * process tries first. */
static bool user_may_enter(struct arena *arena)
{
    pid_t scout = fork();
    if (scout == 0)
        _exit(!(enter_as_user(arena) && make_private()));
    return scout > 0 && process_wait(scout) == 0;
}

static bool is_within(const char *path, const char *folder)
{
    return string_starts_with(path, folder) && strchr("/", path[strlen(folder)]);
}

static void put_back(struct arena *arena, struct kept kept)
{
    const char *source = arena_printf(arena, "/proc/self/fd/%d", kept.descriptor);
    struct error stays_hidden;
    if (file_is_folder(source))
        folder_create(kept.path, &stays_hidden);
    else if (folder_create_for(kept.path, &stays_hidden) == 0)
        mknod(kept.path, S_IFREG | 0600, 0);
    mount(source, kept.path, NULL, MS_BIND | MS_REC, NULL);
    close(kept.descriptor);
}

/* A way to a readable place may lead through a link in the folder, so each place is put back under
 * its given name as well as its real one. */
static bool cover(struct arena *arena, const char *path, struct paths readable)
{
    for (size_t i = 0; i < readable.count; i++)
        if (is_within(path, readable.items[i]))
            return true;
    if (!file_is_folder(path))
        return mount("/dev/null", path, NULL, MS_BIND, NULL) == 0;
    ARRAY(struct kept) kept = {0};
    for (size_t i = 0; i < readable.count; i++) {
        int descriptor =
            is_within(readable.items[i], path) ? open(readable.items[i], O_PATH | O_CLOEXEC) : -1;
        if (descriptor >= 0)
            ARRAY_PUSH(kept, (struct kept){readable.items[i], descriptor});
    }
    bool covered = mount("hidden", path, "tmpfs", MS_NOSUID | MS_NODEV, "size=1m,mode=700") == 0;
    for (size_t i = 0; i < kept.count; i++)
        put_back(arena, kept.items[i]);
    free(kept.items);
    return covered;
}

/* A link is left alone, since a mount would follow it. */
static bool cover_home(struct arena *arena, const char *home, struct paths readable)
{
    DIR *entries = opendir(*home ? home : "/");
    bool covered = true;
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        const char *name = entry->d_name, *path = arena_printf(arena, "%s/%s", home, name);
        struct stat facts;
        if (*name == '.' && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            lstat(path, &facts) == 0 && !S_ISLNK(facts.st_mode))
            covered &= cover(arena, path, readable);
    }
    if (entries)
        closedir(entries);
    return covered;
}

bool confine_mounts(const struct hiding *hiding)
{
    struct paths homes = hiding->homes, hidden = hiding->hidden, readable = hiding->readable;
    struct arena arena = {0};
    bool is_privileged = unshare(CLONE_NEWNS) == 0;
    bool is_in_user_namespace = !is_privileged && user_may_enter(&arena) && enter_as_user(&arena);
    bool has_entered = (is_privileged || is_in_user_namespace) && make_private(),
         covered = has_entered;
    for (size_t i = 0; has_entered && i < hidden.count; i++)
        covered &= cover(&arena, hidden.items[i], readable);
    for (size_t i = 0; has_entered && i < homes.count; i++)
        covered &= cover_home(&arena, homes.items[i], readable);
    /* The namespace gave capabilities that the user does not have outside it. */
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    if (is_in_user_namespace)
        syscall(SYS_capset, &header, none);
    arena_free(&arena);
    return covered;
}
