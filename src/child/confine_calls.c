/* The seccomp filter. It lists what is refused, since nobody can list what drivers need, and a
 * refused call fails with an errno, which a driver that was only looking around survives. */
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "child/confine.h"

#if defined(__x86_64__)
#define NATIVE_CALLS AUDIT_ARCH_X86_64
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#define NATIVE_CALLS AUDIT_ARCH_AARCH64
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
#define NATIVE_CALLS AUDIT_ARCH_PPC64LE
#else
#error "the system calls of this processor are not known"
#endif

/* The same on every architecture, and missing from old headers. */
enum {
    CALL_PIDFD_SEND_SIGNAL = 424,
    CALL_IO_URING_SETUP = 425,
    CALL_OPENAT2 = 437,
    CALL_PIDFD_GETFD = 438,
    CALL_FCHMODAT2 = 452,
    CALL_SETXATTRAT = 463,
    FIRST_X32_CALL = 0x40000000,
};
enum { KEEP_SPECULATION = 1 << 2 }; /* SECCOMP_FILTER_FLAG_SPEC_ALLOW */

struct filter {
    ARRAY(struct sock_filter) code;
};

static void emit(struct filter *filter, uint16_t operation, uint32_t operand, size_t skip_if_true,
                 size_t skip_if_false)
{
    struct sock_filter instruction = {operation, (uint8_t)skip_if_true, (uint8_t)skip_if_false,
                                      operand};
    ARRAY_PUSH(filter->code, instruction);
}

static void load(struct filter *filter, size_t offset)
{
    emit(filter, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, 0, 0);
}

/* Loads the argument's low half, which is all that the kernel reads of an int. */
static void load_argument(struct filter *filter, size_t index)
{
    load(filter, offsetof(struct seccomp_data, args) + index * sizeof(uint64_t));
}

static void compare(struct filter *filter, uint32_t value, size_t skip_if_equal, size_t skip_if_not)
{
    emit(filter, BPF_JMP | BPF_JEQ | BPF_K, value, skip_if_equal, skip_if_not);
}

static void fail_with(struct filter *filter, uint32_t code)
{
    emit(filter, BPF_RET | BPF_K, SECCOMP_RET_ERRNO | code, 0, 0);
}

/* Each of these three finds the call's number loaded, and leaves it so. */

static void refuse(struct filter *filter, uint32_t call, uint32_t code)
{
    compare(filter, call, 0, 1);
    fail_with(filter, code);
}

static void refuse_unless_first_is(struct filter *filter, uint32_t call, const int *values,
                                   size_t count)
{
    compare(filter, call, 0, count + 3);
    load_argument(filter, 0);
    for (size_t i = 0; i < count; i++)
        compare(filter, (uint32_t)values[i], count - i, 0);
    fail_with(filter, EPERM);
    load(filter, offsetof(struct seccomp_data, nr));
}

static void refuse_command(struct filter *filter, uint32_t call, uint32_t command)
{
    compare(filter, call, 0, 4);
    load_argument(filter, 1);
    refuse(filter, command, EPERM);
    load(filter, offsetof(struct seccomp_data, nr));
}

/* Calls of another ABI have other numbers, so they would pass every rule. */
static void refuse_foreign_calls(struct filter *filter)
{
    load(filter, offsetof(struct seccomp_data, arch));
    compare(filter, NATIVE_CALLS, 1, 0);
    fail_with(filter, ENOSYS);
    load(filter, offsetof(struct seccomp_data, nr));
    emit(filter, BPF_JMP | BPF_JGE | BPF_K, FIRST_X32_CALL, 0, 1);
    fail_with(filter, ENOSYS);
}

/* NVIDIA's driver and MPS use Unix sockets, and udev uses netlink. */
static void refuse_network(struct filter *filter)
{
    static const int local[] = {AF_UNIX, AF_NETLINK};
    refuse_unless_first_is(filter, SYS_socket, local, COUNT_OF(local));
    refuse(filter, CALL_IO_URING_SETUP, ENOSYS); /* a ring makes sockets unseen */
#ifdef SYS_socketcall
    enum { MAKE_SOCKET = 1 }; /* its family lies behind a pointer */
    compare(filter, SYS_socketcall, 0, 4);
    load_argument(filter, 0);
    refuse(filter, MAKE_SOCKET, EPERM);
    load(filter, offsetof(struct seccomp_data, nr));
#endif
}

/* Landlock lets modes be changed anywhere. Linkers and caches set those of their own files and
 * check the result, so chmod succeeds and does nothing. Attributes can hold modes too. */
static void refuse_changes_to_files(struct filter *filter)
{
#ifdef SYS_chmod
    refuse(filter, SYS_chmod, 0);
#endif
    refuse(filter, SYS_fchmod, 0);
    refuse(filter, SYS_fchmodat, 0);
    refuse(filter, CALL_FCHMODAT2, 0);
    refuse(filter, SYS_setxattr, ENOTSUP);
    refuse(filter, SYS_lsetxattr, ENOTSUP);
    refuse(filter, SYS_fsetxattr, ENOTSUP);
    refuse(filter, CALL_SETXATTRAT, ENOTSUP);
    refuse(filter, SYS_truncate, EACCES); /* which early Landlock overlooks */
}

static void refuse_keys_and_terminal(struct filter *filter)
{
    refuse(filter, SYS_keyctl, EPERM);
    refuse(filter, SYS_add_key, EPERM);
    refuse(filter, SYS_request_key, EPERM);
    refuse_command(filter, SYS_ioctl, TIOCSTI); /* types into the user's terminal */
}

static void refuse_reaching_out(struct filter *filter)
{
    /* The worker ends a child by its process group, so nothing may leave that. */
    refuse(filter, SYS_setsid, EPERM);
    refuse(filter, SYS_setpgid, EPERM);
    const int self[] = {0, getpid()};
    refuse_unless_first_is(filter, SYS_prlimit64, self, COUNT_OF(self)); /* a limit can kill */
    refuse_keys_and_terminal(filter);
}

/* Only process 0, the caller, may be counted. With the flag, that 0 would name a control group. */
static void refuse_counting_others(struct filter *filter)
{
    compare(filter, SYS_perf_event_open, 0, 6);
    load_argument(filter, 1);
    compare(filter, 0, 0, 2);
    load_argument(filter, 4);
    emit(filter, BPF_JMP | BPF_JSET | BPF_K, PERF_FLAG_PID_CGROUP, 0, 1);
    fail_with(filter, EPERM);
    load(filter, offsetof(struct seccomp_data, nr));
}

/* A filter cannot tell our descendants from strangers, so they are reached only as a group. */
static void refuse_signals(struct filter *filter)
{
    const int self[] = {getpid()}, group[] = {0, getpid(), -getpid()};
    refuse_unless_first_is(filter, SYS_kill, group, COUNT_OF(group));
    refuse_unless_first_is(filter, SYS_tkill, self, COUNT_OF(self));
    refuse_unless_first_is(filter, SYS_tgkill, self, COUNT_OF(self));
    refuse_unless_first_is(filter, SYS_rt_sigqueueinfo, self, COUNT_OF(self));
    refuse_unless_first_is(filter, SYS_rt_tgsigqueueinfo, self, COUNT_OF(self));
    refuse(filter, CALL_PIDFD_SEND_SIGNAL, EPERM);
    refuse_command(filter, SYS_fcntl, F_SETOWN);
    refuse_command(filter, SYS_fcntl, F_SETOWN_EX);
}

static void refuse_tracing(struct filter *filter)
{
    const int self[] = {getpid()};
    refuse(filter, SYS_ptrace, EPERM);
    refuse(filter, CALL_PIDFD_GETFD, EPERM);
    refuse_unless_first_is(filter, SYS_process_vm_readv, self, COUNT_OF(self));
    refuse_unless_first_is(filter, SYS_process_vm_writev, self, COUNT_OF(self));
}

static bool install(struct filter *filter)
{
    emit(filter, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);

    /* Before Linux 5.16 a filter also turns on mitigations, which would slow the kernels timed. */
    struct sock_fprog program = {(unsigned short)filter->code.count, filter->code.items};
    bool installed =
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, KEEP_SPECULATION, &program) == 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
    free(filter->code.items);
    return installed;
}

static void stop_at(struct filter *filter, uint32_t call, uint32_t form)
{
    compare(filter, call, 0, 1);
    emit(filter, BPF_RET | BPF_K, SECCOMP_RET_TRACE | form, 0, 0);
}

bool confine_stop_at_opening(void)
{
    struct filter filter = {0};
    refuse_foreign_calls(&filter);
#ifdef SYS_open
    stop_at(&filter, SYS_open, OPENS_PATH);
#endif
    stop_at(&filter, SYS_openat, OPENS_IN_FOLDER);
    stop_at(&filter, CALL_OPENAT2, OPENS_IN_FOLDER);
    return install(&filter);
}

void confine_calls(struct landlock_result landlock)
{
    struct filter filter = {0};
    refuse_foreign_calls(&filter);
    refuse_network(&filter);
    refuse_reaching_out(&filter);
    refuse_counting_others(&filter);
    if (landlock.in_force)
        refuse_changes_to_files(&filter);
    else
        refuse_tracing(&filter);
    if (!landlock.scopes_signals)
        refuse_signals(&filter);
    install(&filter);
}

void confine_command_calls(struct landlock_result landlock, bool has_network)
{
    struct filter filter = {0};
    refuse_foreign_calls(&filter);
    if (!has_network)
        refuse_network(&filter);
    refuse_keys_and_terminal(&filter);
    const int self[] = {0, getpid()};
    refuse_unless_first_is(&filter, SYS_prlimit64, self, COUNT_OF(self));
    if (!landlock.in_force)
        refuse_tracing(&filter);
    install(&filter);
}
