#include "search/surrogate.h"

#include "base/stats.h"

/* When the rows run out, the model starts again from the pending, the fastest, the latest and a
 * sample of the rest, which leaves it room to grow. */
enum { KEPT_PENDING = 48, KEPT_LEADERS = 80, KEPT_LATEST = 48, KEPT_ROWS = 256 };
enum { FIT_LEADERS = 64, MOST_RESULTS_BETWEEN_FITS = 256 };

void surrogate_init(struct surrogate *model, struct terrain *terrain,
                    const struct features *features, struct transfer *transfer)
{
    *model = (struct surrogate){.terrain = terrain, .features = features, .transfer = transfer};
    surrogate_adopt_sources(model);
}

void surrogate_free(struct surrogate *model)
{
    gp_free(&model->gp);
    fit_free(&model->fit);
}

void surrogate_adopt_sources(struct surrogate *model)
{
    model->outdated = true;
    model->outlook++;
    size_t own = model->features->prior.features;
    size_t sources = model->transfer ? model->transfer->sources.count : 0;
    /* Sources that only grew keep the weights that were fitted for them. */
    if (model->gp.lower && model->prior.features == own + sources)
        return;
    model->prior = model->features->prior;
    model->prior.features = own + sources;
    for (size_t f = 0; f < own; f++)
        model->trend[f] = model->features->trend[f];
    for (size_t f = own; f < own + sources; f++) {
        model->prior.decay[f] = 1.0F / (float)sources;
        model->prior.slope[f] = 1.0F / (float)sources;
        model->trend[f] = 0.0F / (float)sources;
    }
    gp_reset(&model->gp, &model->prior);
    model->fit.steps_left = model->fitted_results = 0;
}

float surrogate_describe(const struct surrogate *model, const uint32_t *point, float *features)
{
    size_t own = model->features->prior.features;
    features_describe(model->features, point, features);
    if (model->transfer)
        transfer_fractions(model->transfer, point, features, features + own);
    float expected = 0;
    for (size_t f = 0; f < model->prior.features; f++) {
        features[f] -= f < own ? 0 : 0.5F;
        expected += model->trend[f] * features[f];
    }
    return expected;
}

static void add_row(struct surrogate *model, size_t entry)
{
    float features[MOST_FEATURES];
    size_t row = model->gp.count;
    model->entries[row] = entry;
    model->expected.at[row] =
        surrogate_describe(model, ledger_point(model->terrain->ledger, entry), features);
    gp_add(&model->gp, features);
}

static int compare_entries(const void *a, const void *b)
{
    const size_t *first = a, *second = b;
    return (*first > *second) - (*first < *second);
}

static size_t keep(size_t *kept, size_t count, size_t entry)
{
    for (size_t i = 0; i < count; i++)
        if (kept[i] == entry)
            return count;
    kept[count] = entry;
    return count + 1;
}

static size_t select_entries(struct terrain *terrain, size_t *kept)
{
    const struct ledger *ledger = terrain->ledger;
    size_t known = ledger->entries.count, count = 0;
    if (known <= MOST_ROWS) {
        for (; count < known; count++)
            kept[count] = count;
        return count;
    }
    for (size_t entry = known; entry-- > known - MOST_ROWS && count < KEPT_PENDING;)
        if (!ledger->entries.items[entry].told)
            kept[count++] = entry;
    for (size_t i = 0; i < KEPT_LEADERS && i < ledger->leader_count; i++)
        count = keep(kept, count, ledger->leaders[i]);
    for (size_t i = 1; i <= KEPT_LATEST; i++)
        count = keep(kept, count, known - i);
    while (count < KEPT_ROWS)
        count = keep(kept, count, random_below(&terrain->random, known));
    qsort(kept, count, sizeof *kept, compare_entries);
    return count;
}

static void update_rows(struct surrogate *model)
{
    size_t known = model->terrain->ledger->entries.count;
    if (model->outdated || model->gp.count + known - model->entries_seen > MOST_ROWS) {
        size_t kept[MOST_ROWS], count = select_entries(model->terrain, kept);
        model->gp.count = 0;
        for (size_t i = 0; i < count; i++)
            add_row(model, kept[i]);
        model->generation++;
    } else {
        for (size_t entry = model->entries_seen; entry < known; entry++)
            add_row(model, entry);
    }
    model->entries_seen = known;
    model->outdated = false;
}

/* Tukey's lambda distribution, which is within 1% of the normal's quantiles. */
static double normal_quantile(double probability)
{
    return 4.91 * (pow(probability, 0.14) - pow(1 - probability, 0.14));
}

static size_t count_below(const double *sorted, size_t count, double limit)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (sorted[middle] < limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* NaN for a row with no result. A failure counts as slow but not as the slowest, since the fastest
 * points often lie just inside a limit. */
static struct column score_rows(const struct surrogate *model)
{
    const struct ledger *ledger = model->terrain->ledger;
    double times[MOST_ROWS], sorted[MOST_ROWS];
    size_t rows = model->gp.count, count = 0;
    for (size_t row = 0; row < rows; row++) {
        times[row] = ledger_time(ledger, model->entries[row]);
        if (isfinite(times[row]))
            sorted[count++] = times[row];
    }
    stats_sort(sorted, count);
    double failure_ms = count ? nextafter(sorted[(size_t)(0.75 * (double)count)], INFINITY) : 1;
    for (size_t row = 0; row < rows; row++)
        if (isinf(times[row]))
            sorted[count++] = times[row] = failure_ms;
    stats_sort(sorted, count);

    struct column scores = {{0}};
    double m = 0, v = 0;
    for (size_t i = 0; i < count; i++) {
        double f = pow(sorted[0] / sorted[i], 1.0);
        m += f / count;
        v += f * f / count;
    }
    v = sqrt(fmax(v - m * m, 1e-12));
    for (size_t row = 0; row < rows; row++) {
        size_t faster = count_below(sorted, count, times[row]);
        size_t no_slower = count_below(sorted, count, nextafter(times[row], INFINITY));
        scores.at[row] = isnan(times[row])
                             ? NAN
                             : (float)(-(1 - 0.0) * normal_quantile((double)(faster + no_slower) /
                                                                    2 / (double)count) +
                                       0.0 * (pow(sorted[0] / times[row], 1.0) - m) / v);
    }
    return scores;
}

static void begin_fit(struct surrogate *model)
{
    struct column scores = score_rows(model);
    size_t rows[MOST_ROWS], count = 0;
    for (size_t row = 0; row < model->gp.count; row++)
        if (!isnan(scores.at[row]))
            rows[count++] = row;
    model->fitted_results = model->terrain->ledger->results;
    if (count < 2)
        return;
    random_shuffle(&model->terrain->random, rows, count);
    fit_begin(&model->fit, &model->prior, 0 ? &model->gp.covariance : &model->prior);
    for (size_t i = 0; i < count && i < FIT_ROWS; i++) {
        float features[MOST_FEATURES];
        gp_features(&model->gp, rows[i], features);
        fit_add(&model->fit, features, scores.at[rows[i]] - model->expected.at[rows[i]]);
    }
}

static bool fit_is_due(const struct surrogate *model)
{
    size_t results = model->terrain->ledger->results, fitted = model->fitted_results;
    return model->fit.steps_left == 0 && results >= 10 &&
           ((double)results >= 1.3 * (double)fitted ||
            results >= fitted + MOST_RESULTS_BETWEEN_FITS);
}

static void remove_component(struct column *column, const struct column *unit, size_t first,
                             size_t count)
{
    size_t start = first - first % DOT_LANES;
    float along = lanes_dot(column->at + start, unit->at + start, count - start);
    for (size_t i = first; i < count; i++)
        column->at[i] -= along * unit->at[i];
}

/* Whitens values of which some are NaN, as if those were what the others predict. That is the
 * choice with the shortest result, so it removes the directions in which they could move it. */
static struct column whiten_known(const struct gp *gp, struct column values)
{
    size_t unknown[MOST_ROWS], count = 0;
    for (size_t row = gp->count; row-- > 0;) {
        if (isnan(values.at[row])) {
            values.at[row] = 0;
            unknown[count++] = row;
        }
    }
    if (count == gp->count)
        return values;
    gp_whiten(gp, 0, &values);
    struct column *units = memory_new(count, sizeof *units);
    for (size_t i = 0; i < count; i++) {
        struct column *unit = &units[i];
        unit->at[unknown[i]] = 1;
        gp_whiten(gp, unknown[i], unit);
        for (size_t j = 0; j < i; j++)
            remove_component(unit, &units[j], unknown[j], gp->count);
        float length = sqrtf(lanes_dot(unit->at, unit->at, gp->count));
        for (size_t row = unknown[i]; row < gp->count; row++)
            unit->at[row] /= length;
        remove_component(&values, unit, unknown[i], gp->count);
    }
    free(units);
    return values;
}

static void update_targets(struct surrogate *model)
{
    const struct gp *gp = &model->gp;
    struct column scores = score_rows(model), residuals = scores;
    size_t results = 0;
    for (size_t row = 0; row < gp->count; row++) {
        residuals.at[row] -= model->expected.at[row];
        results += !isnan(scores.at[row]);
    }
    model->whitened = whiten_known(gp, residuals);
    const float *whitened = model->whitened.at;
    /* One imagined result keeps the scale positive while all the real ones are alike. */
    model->scale = 1.0F * (lanes_dot(whitened, whitened, gp->count) + 1) / (float)(results + 1);
    model->incumbent = 0;
    for (size_t row = 0; row < gp->count; row++) {
        float score = scores.at[row];
        if (isnan(score))
            score = model->expected.at[row] + lanes_dot(gp->lower[row].at, whitened, row) +
                    whitened[row] / gp->inverse_diagonal.at[row];
        model->incumbent = fmaxf(model->incumbent, score);
    }
    model->incumbent += 0.0F;
}

/* The logarithms of the costs, around their mean. */
static void update_costs(struct surrogate *model)
{
    const struct entry *entries = model->terrain->ledger->entries.items;
    struct column costs = {{0}};
    float sum = 0, count = 0;
    for (size_t row = 0; row < model->gp.count; row++) {
        costs.at[row] = (float)log(entries[model->entries[row]].cost_s);
        if (!isnan(costs.at[row])) {
            sum += costs.at[row];
            count++;
        }
    }
    for (size_t row = 0; count > 0 && row < model->gp.count; row++)
        costs.at[row] -= sum / count;
    model->whitened_cost = whiten_known(&model->gp, costs);
}

void surrogate_update(struct surrogate *model)
{
    update_rows(model);
    if (fit_is_due(model))
        begin_fit(model);
    if (fit_advance(&model->fit)) {
        gp_reset(&model->gp, &model->fit.current);
        model->outdated = true;
        update_rows(model);
    }
    update_targets(model);
    if (0.0F > 0)
        update_costs(model);
    if (0.0F > 0) {
        struct column c = {{0}};
        for (size_t r = 0; r < model->gp.count; r++) {
            double t = ledger_time(model->terrain->ledger, model->entries[r]);
            c.at[r] = isnan(t) ? NAN : !!isinf(t);
        }
        model->whitened_fail = whiten_known(&model->gp, c);
    }
}
