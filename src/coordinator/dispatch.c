#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "coordinator/dispatch_private.h"

enum { LEAST_SPARE_CREDITS = 4 };

static const double roll_call_seconds = 0.25;
static const double confirmation_seconds = 1.5; /* a fresh executor, and the rounds */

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

/* Leaves time to confirm and to publish. */
static double find_search_end(const struct campaign *campaign)
{
    double limit = campaign->options.time_s, longest_queue = 0;
    for (size_t i = 0; i < campaign->fleets.count; i++) {
        const struct fleet *fleet = &campaign->fleets.items[i];
        longest_queue =
            fmax(longest_queue, ceil((double)fleet->studies.count / (double)fleet->members));
    }
    return limit ? limit - fmin(0.3 * limit, 0.02 * limit + confirmation_seconds * longest_queue)
                 : INFINITY;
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
        .search_ends = find_search_end(campaign)};
    for (size_t i = 0; i < campaign->fleets.count; i++) {
        struct seat_queue *queue = &dispatch->queues[i];
        queue->capacity = campaign->fleets.items[i].members;
        queue->seats = arena_new(arena, queue->capacity, sizeof *queue->seats);
    }
    for (int rank = 0; (size_t)rank < campaign->member_count; rank++) {
        const struct member *member = &campaign->members[rank];
        struct placement placement = *member->placement;
        size_t compilers = (size_t)placement.compilers, spare = compilers / 2;
        dispatch->agents[rank] = (struct agent){
            .credits = compilers + (spare < LEAST_SPARE_CREDITS ? LEAST_SPARE_CREDITS : spare),
            .last_heard = now,
            .queued = arena_new(arena, member->seats.count, sizeof(bool))};
        if (member->seats.count)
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
    struct task task = {.id = assignment.id = ++dispatch->last_id,
                        .phase = assignment.trial.point ? PHASE_SEARCH : PHASE_CONFIRM,
                        .problem = study->problem,
                        .size = study->size,
                        .backend = contest->backend,
                        .cache_policy = study->description.cache_policy,
                        .best_ms = contest->best_ms,
                        .candidates = candidates,
                        .has_anchor = contest->needs_anchor};
    if (assignment.trial.point) {
        candidates[task.count++] =
            (struct candidate){study->problem, study->variant,
                               space_config(&arena, study->space, assignment.trial.point)};
        study->in_flight++;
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
    if (!dispatch->out_of_time && study_can_ask(study) && study_next(study, &assignment->trial))
        return true;
    assignment->trial.point = NULL;
    if (!search_is_over(dispatch, study->contest))
        return false;
    assignment->finalists = finalists_choose(dispatch->campaign, study->contest);
    if (assignment->finalists.count)
        study->contest->state = CONTEST_CONFIRMING;
    else
        campaign_close_contest(dispatch->campaign, study->contest, CONTEST_DECIDED);
    return assignment->finalists.count > 0;
}

static double time_claimed(const struct study *study)
{
    double each = study->spent_on ? study->spent_s / (double)study->spent_on : 0.1;
    return study->spent_s + each * (double)study->in_flight;
}

/* A worker stays with a study, whose data it holds. Under a time limit it moves on once that has
 * had a good deal more than the study that has had least. */
static struct study *prefer(const struct dispatch *dispatch, const struct fleet *fleet,
                            struct study *last)
{
    double limit = dispatch->campaign->options.time_s;
    if (!limit)
        return last;
    struct study *poorest = NULL;
    for (size_t i = 0; i < fleet->studies.count; i++) {
        struct study *study = fleet->studies.items[i];
        if (study_can_ask(study) && (!poorest || time_claimed(study) < time_claimed(poorest)))
            poorest = study;
    }
    double turn = limit / (8 * (double)fleet->studies.count);
    return last && poorest && time_claimed(last) < time_claimed(poorest) + turn ? last : poorest;
}

static bool find_work(struct dispatch *dispatch, struct fleet *fleet, struct study *last,
                      struct assignment *assignment)
{
    bool is_ours = false;
    for (size_t i = 0; i < fleet->studies.count && !is_ours; i++)
        is_ours = fleet->studies.items[i] == last;
    struct study *preferred = prefer(dispatch, fleet, is_ours ? last : NULL);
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

static void end_search(struct dispatch *dispatch)
{
    dispatch->out_of_time = true;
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
    if (now >= dispatch->search_ends && !dispatch->out_of_time)
        end_search(dispatch);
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
