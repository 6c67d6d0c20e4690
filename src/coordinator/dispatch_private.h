/* What dispatch.c, which hands out tasks, shares with reports.c, which takes them back. */
#pragma once

#include "coordinator/dispatch.h"

struct assignment {
    uint64_t id;
    struct seat *seat;
    struct study *study; /* for a confirmation, any of its contest's */
    struct retry trial;  /* a search's; no point in a confirmation */
    struct finalists finalists;
};

struct agent {
    ARRAY(struct assignment) assignments;
    size_t credits;
    struct study *last_study;
    double last_heard;
    bool retired;
    bool *queued; /* for each seat */
    int mishaps;  /* infrastructure failures in a row */
};

struct waiting_seat {
    int rank;
    size_t seat;
};

/* A ring of the fleet's seats whose workers have credit left. */
struct seat_queue {
    struct waiting_seat *seats;
    size_t first, count, capacity;
};

struct dispatch {
    struct campaign *campaign;
    struct dispatch_output output;
    struct agent *agents;      /* by rank */
    struct seat_queue *queues; /* by fleet */
    uint64_t last_id;
    double epoch, now, next_roll_call, search_ends;
    bool out_of_time, overdue; /* for searching, and for confirming too */
};

/* `latest` is the last trial that it reported, if any. */
size_t member_credits(const struct member *member, const struct outcome *latest);
void dispatch_offer_seats(struct dispatch *dispatch, int rank);
/* Takes back all that the worker holds, and gives it no more. */
void dispatch_retire(struct dispatch *dispatch, int rank);
