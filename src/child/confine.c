#include "child/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/file.h"

enum { SPARE_TASKS = 4096 };
enum { CAPABILITY_PERFMON = 38 }; /* missing from old headers */

/* In a container we are often root, whose other powers would get around the rest. These two let
 * it read a toolchain that another user owns, and pin memory for a GPU. */
void confine_capabilities(bool may_profile)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {{0}};
    if (syscall(SYS_capget, &header, held) != 0)
        return;
    uint64_t spared = 1ULL << CAP_DAC_OVERRIDE | 1ULL << CAP_IPC_LOCK;
    if (may_profile)
        spared |= 1ULL << CAP_SYS_ADMIN | 1ULL << CAPABILITY_PERFMON;
    struct __user_cap_data_struct left[_LINUX_CAPABILITY_U32S_3] = {{0}};
    for (size_t i = 0; i < COUNT_OF(left); i++)
        left[i].effective = left[i].permitted = held[i].effective & (uint32_t)(spared >> 32 * i);
    syscall(SYS_capset, &header, left);
}

/* The limit counts all the user's threads on the node, so it leaves room for a compiler on every
 * core whose driver starts threads for every core. */
static void limit_tasks(void)
{
    struct sysinfo system;
    struct rlimit limit;
    if (sysinfo(&system) != 0 || getrlimit(RLIMIT_NPROC, &limit) != 0)
        return;
    rlim_t cores = (rlim_t)sysconf(_SC_NPROCESSORS_CONF);
    rlim_t most = system.procs + SPARE_TASKS + 2 * cores * cores;
    most = most < limit.rlim_cur ? most : limit.rlim_cur;
    setrlimit(RLIMIT_NPROC, &(struct rlimit){most, most});
}

/* Should the node run out before the worker notices, the worker is not the one to go. */
static void volunteer_for_oom_killer(void)
{
    int file = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return;
    file_write_all(file, (struct bytes){"1000", 4});
    close(file);
}

void close_files_from(int first)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
#endif
    for (int descriptor = first; descriptor < 1024; descriptor++)
        close(descriptor);
}

static bool restrict_self(bool may_profile)
{
    limit_tasks();
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    /* GPU code opens no files, and a namespace would cost the capabilities for counters. */
    struct landlock_result landlock = confine_files(NULL, !may_profile);
    confine_capabilities(may_profile);
    confine_calls(landlock);
    return landlock.hides_keys;
}

bool confine_self(bool may_profile)
{
    volunteer_for_oom_killer();
    signal(SIGXFSZ, SIG_IGN); /* a write past the worker's limit just fails */
    bool hides_keys = confinement_is_wanted() && restrict_self(may_profile);
    /* Orphans then still count toward our memory. This comes last, so as not to adopt a tracer. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return hides_keys;
}

void confine_command(const char *folder, bool has_network)
{
    volunteer_for_oom_killer();
    if (!confinement_is_wanted())
        return;
    limit_tasks();
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    struct landlock_result landlock = confine_files(folder, true);
    confine_capabilities(false);
    confine_command_calls(landlock, has_network);
    /* Open MPI 4's mpicc would complain of the missing network, in output that CMake parses. */
    if (!has_network)
        setenv("OMPI_MCA_if", "^posix_ipv4", 0);
}

static bool was_refused(int descriptor)
{
    if (descriptor < 0)
        return errno == EACCES || errno == EPERM;
    close(descriptor);
    return false;
}

void confine_and_test(struct confinement *found)
{
    struct arena arena = {0};
    /* Our folder lies in the worker's, which is removed with whatever gets written there. */
    const char *beside = arena_printf(&arena, "%s/../trespass", getenv("TMPDIR"));
    const char *parent = arena_printf(&arena, "/proc/%d/environ", (int)getppid());
    bool *in_force = found->in_force;
    found->wanted = confinement_is_wanted();
    found->landlock_abi = confine_landlock_abi();
    in_force[GUARD_KEY_FOLDERS] = confine_self(false);
    in_force[GUARD_WRITES] = was_refused(open(beside, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    in_force[GUARD_NETWORK] = was_refused(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    in_force[GUARD_SIGNALS] = kill(getppid(), 0) != 0 && errno == EPERM;
    in_force[GUARD_PROCESSES] = was_refused(open(parent, O_RDONLY | O_CLOEXEC));
    arena_free(&arena);
}
