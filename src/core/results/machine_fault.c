#include "core/results/machine_fault.h"

#include <string.h>

#include "base/memory.h"

static const char *const storage_faults[] = {"No space left on device", "Disk quota exceeded",
                                             "Stale file handle", "Input/output error"};

/* These come from the C library, GCC, Clang and LLVM, nvcc, NVRTC, make, and the shell. */
static const char *const build_faults[] = {"Cannot allocate memory",
                                           "Resource temporarily unavailable",
                                           "Too many open files",
                                           "File size limit exceeded",
                                           "Killed signal terminated program",
                                           "internal compiler error: Killed",
                                           "terminated with signal 9",
                                           "virtual memory exhausted",
                                           "out of memory allocating",
                                           "unable to execute command: Killed",
                                           "LLVM ERROR: out of memory",
                                           "died due to signal 9",
                                           "Memory allocation failure",
                                           "Catastrophic error: out of memory",
                                           "NVRTC_ERROR_OUT_OF_MEMORY",
                                           "] Killed",
                                           "] Error 137"};

/* These come from the C library, the shell, linkers, Python, make and CMake. */
static const char *const missing_files[] = {"No such file",      ": not found",
                                            "command not found", "cannot find -l",
                                            "No module named",   "No rule to make target",
                                            "Could NOT find",    "Could not find a package"};

/* A compiler quotes source lines, indented, and their strings prove nothing. */
static bool says(const char *output, const char *const *phrases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (const char *at = output; (at = strstr(at, phrases[i])); at++) {
            const char *line = at;
            while (line > output && line[-1] != '\n')
                line--;
            if (*line != ' ' && *line != '\t')
                return true;
        }
    }
    return false;
}

bool output_blames_machine(const char *output, bool is_build)
{
    return says(output, storage_faults, COUNT_OF(storage_faults)) ||
           (is_build && says(output, build_faults, COUNT_OF(build_faults)));
}

bool outcome_lacked_a_file(const struct outcome *outcome)
{
    bool is_of_command =
        outcome->status != STATUS_OK &&
        string_matches_any(outcome->message, "the?build?* the?test?* the?benchmark?*", false);
    bool lacked = false;
    for (size_t i = 0; i < COUNT_OF(missing_files) && is_of_command; i++)
        lacked |= strstr(outcome->message, missing_files[i]) != NULL;
    return lacked;
}

bool outcome_hit_a_limit(const struct outcome *outcome)
{
    return outcome->status == STATUS_TIMEOUT || (outcome->status == STATUS_RESOURCE_LIMIT &&
                                                 strstr(outcome->message, "(LODE_MEMORY_MIB)"));
}
