#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "coordinator/dispatch_private.h"
#include "coordinator/schedule.h"
#include "coordinator/transfer.h"

static const double roll_call_seconds = 0.25;

/* A task that waits at a worker was chosen on old knowledge, so a worker holds few beyond those
 * that it compiles, unless its device gets through them faster than messages go round. */
size_t member_credits(const struct member *member, const struct outcome *latest)
{
    if (member->credits)
        return member->credits;
    size_t compilers = (size_t)member->placement->compilers;
    bool compile_bound =
        !latest || latest->compile_s / (double)compilers > fmax(latest->run_s, 0.01);
    return compilers + (compile_bound ? 1 + compilers / 16 : 4 + compilers / 2);
}

void dispatch_offer_seats(struct dispatch *dispatch, int rank)
{
    struct agent *agent = &dispatch->agents[rank];
    const struct member *member = &dispatch->campaign->members[rank];
    for (size_t i = 0; i < member->seats.count && agent->assignments.count < agent->credits; i++) {
        struct seat_queue *queue = &dispatch->queues[member->seats.items[i].fleet];
        if (agent->queued[i] || member->seats.items[i].lost)
            continue;
        queue->seats[(queue->first + queue->count++) % queue->capacity] =
            (struct waiting_seat){rank, i};
        agent->queued[i] = true;
    }
}

struct dispatch *dispatch_create(struct campaign *campaign, struct dispatch_output output,
                                 double epoch, double now)
{
    struct dispatch *dispatch = memory_new(1, sizeof *dispatch);
    struct arena *arena = &campaign->arena;
    *dispatch = (struct dispatch){
        .campaign = campaign,
        .output = output,
        .agents = arena_new(arena, campaign->member_count, sizeof(struct agent)),
        .queues = arena_new(arena, campaign->fleets.count, sizeof(struct seat_queue)),
        .epoch = epoch,
        .now = now,
        .search_ends = schedule_search_end(campaign)};
    for (size_t i = 0; i < campaign->fleets.count; i++) {
        struct seat_queue *queue = &dispatch->queues[i];
        queue->capacity = campaign->fleets.items[i].members;
        queue->seats = arena_new(arena, queue->capacity, sizeof *queue->seats);
    }
    for (int rank = 0; (size_t)rank < campaign->member_count; rank++) {
        const struct member *member = &campaign->members[rank];
        struct placement placement = *member->placement;
        dispatch->agents[rank] =
            (struct agent){.credits = member_credits(member, NULL),
                           .last_heard = now,
                           .queued = arena_new(arena, member->seats.count, sizeof(bool))};
        if (placement.compilers)
            output.send(output.context, rank,
                        (struct message){.type = MESSAGE_PLACE, .placement = &placement});
        dispatch_offer_seats(dispatch, rank);
    }
    return dispatch;
}

void dispatch_free(struct dispatch *dispatch)
{
    if (!dispatch)
        return;
    for (size_t rank = 0; rank < dispatch->campaign->member_count; rank++) {
        struct agent *agent = &dispatch->agents[rank];
        for (size_t i = 0; i < agent->assignments.count; i++)
            free(agent->assignments.items[i].trial.point);
        free(agent->assignments.items);
    }
    free(dispatch);
}

static void send_task(struct dispatch *dispatch, int rank, struct assignment assignment)
{
    struct arena arena = {0};
    const struct campaign *campaign = dispatch->campaign;
    struct study *study = assignment.study;
    struct contest *contest = study->contest;
    struct candidate candidates[MOST_FINALISTS];
    struct task task = {
        .id = assignment.id = ++dispatch->last_id,
        .phase = assignment.trial.point ? PHASE_SEARCH : PHASE_CONFIRM,
        .problem = study->problem,
        .size = study->size,
        .backend = contest->backend,
        .cache_policy = study->description.cache_policy,
        .best_ms = contest->best_ms,
        .allowance_s = schedule_allowance(campaign, &campaign->fleets.items[assignment.seat->fleet],
                                          dispatch->now),
        .candidates = candidates,
        .has_anchor = contest->needs_anchor};
    if (assignment.trial.point) {
        candidates[task.count++] =
            (struct candidate){study->problem, study->variant,
                               space_config(&arena, study->space, assignment.trial.point)};
        study->in_flight++;
    }
    if (study->table) {
        size_t size = space_dimensions(study->space) * sizeof *assignment.trial.point;
        size_t row = map_entry(&study->table_rows, assignment.trial.point, size, NULL)->value;
        task.recorded = study->table->trials.items[row].outcome;
    }
    for (size_t i = 0; i < assignment.finalists.count; i++) {
        const struct trial_row *trial = &campaign->run->trials.items[assignment.finalists.rows[i]];
        const struct study *own = campaign->study_of_row[trial->study];
        candidates[task.count++] = (struct candidate){own->problem, own->variant, trial->config};
    }
    task.anchor = contest->has_anchor ? contest->anchor : candidates[0];
    contest->in_flight++;
    dispatch->agents[rank].last_study = study;
    ARRAY_PUSH(dispatch->agents[rank].assignments, assignment);
    dispatch->output.send(dispatch->output.context, rank,
                          (struct message){.type = MESSAGE_TASK, .task = task});
    arena_free(&arena);
}

static bool search_is_over(const struct dispatch *dispatch, const struct contest *contest)
{
    bool over = contest->state == CONTEST_SEARCHING && contest->in_flight == 0;
    for (size_t i = 0; i < contest->studies.count && over && !dispatch->out_of_time; i++)
        over = study_is_finished(contest->studies.items[i]);
    return over;
}

/* Gives the study's next trial, or its contest's confirmation, if either is due. */
static bool draw(struct dispatch *dispatch, struct study *study, struct assignment *assignment)
{
    assignment->study = study;
    if (!dispatch->out_of_time && study_can_ask(study)) {
        transfer_refresh(dispatch->campaign->transfer, study);
        if (study_next(study, &assignment->trial))
            return true;
    }
    assignment->trial.point = NULL;
    if (!search_is_over(dispatch, study->contest))
        return false;
    campaign_record_endings(dispatch->campaign, study->contest);
    /* A recorded time cannot be taken again; what is left unconfirmed, a resume confirms. */
    if (!study->table && !schedule_is_overdue(dispatch->campaign, dispatch->now))
        assignment->finalists = finalists_choose(dispatch->campaign, study->contest);
    if (assignment->finalists.count)
        study->contest->state = CONTEST_CONFIRMING;
    else
        campaign_close_contest(dispatch->campaign, study->contest, CONTEST_DECIDED);
    return assignment->finalists.count > 0;
}

static bool find_work(struct dispatch *dispatch, struct fleet *fleet, struct study *last,
                      struct assignment *assignment)
{
    bool is_ours = false;
    for (size_t i = 0; i < fleet->studies.count && !is_ours; i++)
        is_ours = fleet->studies.items[i] == last;
    struct study *preferred = schedule_prefer(dispatch->campaign, fleet, is_ours ? last : NULL);
    if (preferred && draw(dispatch, preferred, assignment))
        return true;
    for (size_t i = 0; i < fleet->studies.count;) {
        struct study *study = fleet->studies.items[i];
        if (draw(dispatch, study, assignment))
            return true;
        if (study->contest->state >= CONTEST_DECIDED)
            ARRAY_REMOVE(fleet->studies, i);
        else
            i++;
    }
    return false;
}

/* One task to each worker in turn, so that scarce work is spread. */
static void feed_fleet(struct dispatch *dispatch, size_t index)
{
    struct seat_queue *queue = &dispatch->queues[index];
    while (queue->count) {
        struct waiting_seat waiting = queue->seats[queue->first];
        struct agent *agent = &dispatch->agents[waiting.rank];
        struct seat *seat = &dispatch->campaign->members[waiting.rank].seats.items[waiting.seat];
        if (!seat->lost && agent->assignments.count < agent->credits) {
            struct assignment assignment = {.seat = seat};
            if (!find_work(dispatch, &dispatch->campaign->fleets.items[index], agent->last_study,
                           &assignment))
                return;
            send_task(dispatch, waiting.rank, assignment);
        }
        queue->first = (queue->first + 1) % queue->capacity;
        queue->count--;
        agent->queued[waiting.seat] = false;
        dispatch_offer_seats(dispatch, waiting.rank);
    }
}

static void call_roll(struct dispatch *dispatch)
{
    const struct campaign *campaign = dispatch->campaign;
    /* If we were held up ourselves, as by a suspended job, the silence is not theirs. */
    double absence = fmax(dispatch->now - dispatch->next_roll_call - 1, 0);
    dispatch->next_roll_call = dispatch->now + roll_call_seconds;
    dispatch->search_ends = schedule_search_end(campaign);
    for (int rank = 0; (size_t)rank < campaign->member_count; rank++) {
        struct agent *agent = &dispatch->agents[rank];
        agent->last_heard = fmin(agent->last_heard + absence, dispatch->now);
        if (agent->retired || campaign->members[rank].seats.count == 0 ||
            dispatch->now - agent->last_heard < campaign->options.silence_s)
            continue;
        log_warning("rank %d on %s has been silent for %s; its work goes to the others", rank,
                    campaign->members[rank].placement->host,
                    duration_format(campaign->options.silence_s).text);
        dispatch_retire(dispatch, rank);
    }
}

static void cancel_waiting(struct dispatch *dispatch)
{
    for (int rank = 0; (size_t)rank < dispatch->campaign->member_count; rank++)
        if (dispatch->agents[rank].assignments.count)
            dispatch->output.send(dispatch->output.context, rank,
                                  (struct message){.type = MESSAGE_CANCEL});
}

void dispatch_advance(struct dispatch *dispatch, double now)
{
    dispatch->now = now;
    if (now >= dispatch->next_roll_call)
        call_roll(dispatch);
    bool out_of_time = dispatch->out_of_time || now >= dispatch->search_ends;
    bool overdue = schedule_is_overdue(dispatch->campaign, now);
    if (out_of_time != dispatch->out_of_time || overdue != dispatch->overdue)
        cancel_waiting(dispatch);
    dispatch->out_of_time = out_of_time;
    dispatch->overdue = overdue;
    for (size_t i = 0; i < dispatch->campaign->fleets.count; i++)
        feed_fleet(dispatch, i);
}

bool dispatch_is_over(const struct dispatch *dispatch)
{
    return dispatch->campaign->open_contests == 0;
}

bool dispatch_has_retired(const struct dispatch *dispatch, int rank)
{
    return dispatch->agents[rank].retired;
}
