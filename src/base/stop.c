#include "base/stop.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static atomic_int caught;

static void remember(int signal_number)
{
    /* Slurm may signal twice, so only a second Ctrl-C is taken for impatience. */
    if (atomic_exchange(&caught, signal_number) == SIGINT && signal_number == SIGINT)
        signal(SIGINT, SIG_DFL);
}

void stop_catch_signals(void)
{
    struct sigaction action = {.sa_handler = remember, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
    signal(SIGPIPE, SIG_IGN); /* a closed pipe must not end a job */
}

const char *stop_requested(void)
{
    int signal_number = atomic_load(&caught);
    if (signal_number == 0)
        return NULL;
    return signal_number == SIGINT ? "SIGINT" : signal_number == SIGTERM ? "SIGTERM" : "SIGUSR1";
}
