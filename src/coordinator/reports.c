/* Takes tasks back from workers: done, cancelled, or lost with their device or their rank. */
#include <math.h>

#include "base/log.h"
#include "coordinator/dispatch_private.h"

enum { MOST_FAILED_ROUNDS = 3, MOST_MISHAPS = 12 };

static bool has_workers(const struct campaign *campaign, const struct study *study)
{
    for (size_t i = 0; i < campaign->fleets.count; i++) {
        const struct fleet *fleet = &campaign->fleets.items[i];
        for (size_t j = 0; j < fleet->studies.count && fleet->members; j++)
            if (fleet->studies.items[j] == study)
                return true;
    }
    return false;
}

static void lose_seat(struct campaign *campaign, struct seat *seat, const char *cause)
{
    struct fleet *fleet = &campaign->fleets.items[seat->fleet];
    if (seat->lost)
        return;
    seat->lost = true;
    if (--fleet->members > 0)
        return;
    for (size_t i = 0; i < fleet->studies.count; i++) {
        struct study *study = fleet->studies.items[i];
        if (study->contest->state >= CONTEST_DECIDED || has_workers(campaign, study))
            continue;
        struct error error;
        campaign_fail(campaign,
                      error_format(&error, ERROR_STOPPED,
                                   "no worker is left for %s (%s); the same command resumes",
                                   study->description.device, cause));
        campaign_close_contest(campaign, study->contest, CONTEST_ABANDONED);
    }
}

static struct assignment take_back(struct agent *agent, size_t index)
{
    struct assignment assignment = agent->assignments.items[index];
    ARRAY_REMOVE(agent->assignments, index);
    struct contest *contest = assignment.study->contest;
    contest->in_flight--;
    if (assignment.trial.point)
        assignment.study->in_flight--;
    else if (contest->state == CONTEST_CONFIRMING)
        contest->state = CONTEST_SEARCHING; /* which looks at the finalists anew */
    return assignment;
}

static void put_back(struct assignment assignment)
{
    if (assignment.trial.point)
        study_retry(assignment.study, assignment.trial);
}

void dispatch_retire(struct dispatch *dispatch, int rank)
{
    struct agent *agent = &dispatch->agents[rank];
    struct member *member = &dispatch->campaign->members[rank];
    agent->retired = true;
    while (agent->assignments.count)
        put_back(take_back(agent, agent->assignments.count - 1));
    for (size_t i = 0; i < member->seats.count; i++)
        lose_seat(dispatch->campaign, &member->seats.items[i], "its rank fell silent");
}

static void lose_device(struct dispatch *dispatch, int rank, struct seat *seat, const char *cause)
{
    if (!seat->lost)
        log_warning("rank %d on %s gives up %s: %s", rank,
                    dispatch->campaign->members[rank].placement->host, seat->device.name, cause);
    lose_seat(dispatch->campaign, seat, cause);
}

static struct trial_row trial_from(const struct dispatch *dispatch,
                                   const struct assignment *assignment,
                                   const struct outcome *outcome)
{
    return (struct trial_row){.device = assignment->seat->row,
                              .finished = dispatch->epoch + dispatch->now,
                              .outcome = *outcome};
}

/* A worker's time goes to whichever is slower: its device, or its compilers together. */
static void charge(struct study *study, const struct outcome *outcome,
                   const struct placement *placement)
{
    study->spent_s +=
        fmax(fmax(outcome->run_s, outcome->compile_s / fmax(placement->compilers, 1)), 1e-4);
    study->spent_on++;
}

static void accept_trial(struct dispatch *dispatch, int rank, struct assignment assignment,
                         const struct outcome *outcome)
{
    struct campaign *campaign = dispatch->campaign;
    struct agent *agent = &dispatch->agents[rank];
    struct arena arena = {0};
    struct trial_row trial = trial_from(dispatch, &assignment, outcome);
    trial.config = space_config(&arena, assignment.study->space, assignment.trial.point);
    campaign_record(campaign, assignment.study, trial);
    arena_free(&arena);
    charge(assignment.study, outcome, campaign->members[rank].placement);
    agent->credits = member_credits(&campaign->members[rank], outcome);
    if (outcome->status != STATUS_INFRASTRUCTURE) {
        agent->mishaps = 0;
        free(assignment.trial.point);
        return;
    }
    assignment.trial.failures++;
    put_back(assignment);
    if (++agent->mishaps >= MOST_MISHAPS)
        lose_device(dispatch, rank, assignment.seat, outcome->message);
}

static void accept_round(struct dispatch *dispatch, const struct assignment *assignment,
                         const struct outcome *outcomes)
{
    struct campaign *campaign = dispatch->campaign;
    struct contest *contest = assignment->study->contest;
    uint32_t round = campaign->last_round + 1;
    const char *mishap = NULL;
    for (size_t i = 0; i < assignment->finalists.count; i++) {
        const struct trial_row *first = &campaign->run->trials.items[assignment->finalists.rows[i]];
        struct trial_row trial = trial_from(dispatch, assignment, &outcomes[i]);
        trial.phase = PHASE_CONFIRM;
        trial.round = round;
        trial.config = first->config;
        campaign_record(campaign, campaign->study_of_row[first->study], trial);
        mishap = outcomes[i].status == STATUS_INFRASTRUCTURE ? outcomes[i].message : mishap;
    }
    if (mishap && ++contest->failed_rounds >= MOST_FAILED_ROUNDS) {
        struct error error;
        campaign_fail(campaign,
                      error_format(&error, ERROR_FAILED, "%s: cannot confirm the winner: %s",
                                   contest_label(&campaign->arena, contest), mishap));
        campaign_close_contest(campaign, contest, CONTEST_ABANDONED);
    }
}

static void abandon_problem(struct campaign *campaign, const struct study *study, const char *cause)
{
    if (study->contest->state == CONTEST_ABANDONED)
        return;
    struct error error;
    struct config size = study->description.size;
    campaign_fail(campaign,
                  error_format(&error, ERROR_INPUT, "%s%s%s: %s",
                               campaign->problems[study->problem]->path, size.count ? " at " : "",
                               config_string(&campaign->arena, size), cause));
    campaign_close_contest(campaign, study->contest, CONTEST_ABANDONED);
}

static void accept_report(struct dispatch *dispatch, int rank, const struct report *report)
{
    struct agent *agent = &dispatch->agents[rank];
    size_t index = 0;
    while (index < agent->assignments.count && agent->assignments.items[index].id != report->task)
        index++;
    if (index == agent->assignments.count)
        return; /* a repeat, or from a worker whose tasks have gone to others */
    struct assignment assignment = take_back(agent, index);
    size_t wanted = assignment.trial.point ? 1 : assignment.finalists.count;
    bool done = report->kind == REPORT_DONE && report->count == wanted;
    if (done && assignment.trial.point)
        accept_trial(dispatch, rank, assignment, report->outcomes);
    else if (done)
        accept_round(dispatch, &assignment, report->outcomes);
    else
        put_back(assignment);
    if (report->kind == REPORT_BAD_PROBLEM)
        abandon_problem(dispatch->campaign, assignment.study, report->cause);
    if (report->kind == REPORT_DEVICE_LOST)
        lose_device(dispatch, rank, assignment.seat, report->cause);
    dispatch_offer_seats(dispatch, rank);
}

void dispatch_receive(struct dispatch *dispatch, int rank, const struct message *message,
                      double now)
{
    dispatch->now = now;
    dispatch->agents[rank].last_heard = now;
    if (message->type == MESSAGE_REPORT)
        accept_report(dispatch, rank, &message->report);
}
