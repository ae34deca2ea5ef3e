/* The scans of an SMO step, and of the choice of a working set. */
#include "check.h"

static void check_step(const Ops *ops, Index count)
{
    const double step_i = draw(), step_j = draw(), F_i = 3.5, half_i = 0.5, least_curvature = 0.125;
    const double rounding = 16 * epsilon_of(ops);
    void *F = random_reals(ops, count), *row_i = random_reals(ops, count), *row_j = random_reals(ops, count);
    void *closed = random_reals(ops, count), *halves = random_reals(ops, count);
    double updated[SCAN_LIMIT], gains[SCAN_LIMIT], top = -INFINITY, best = -INFINITY, widest = -INFINITY;
    for (Index k = 0; k < count; k++) {
        const int open = k == count / 2 || draw() > 0;
        put(ops, closed, k, open ? 0 : ops->closed);
        updated[k] = get(ops, F, k) - step_i * get(ops, row_i, k) - step_j * get(ops, row_j, k);
        const double curvature = 2 * (half_i + get(ops, halves, k) - get(ops, row_i, k));
        gains[k] = (F_i - updated[k]) / sqrt(fmax(curvature, least_curvature) / 2);
        if (open) top = fmax(top, updated[k]), best = fmax(best, gains[k]), widest = fmax(widest, F_i - updated[k]);
    }

    const Index i = ops->update_and_find_top(F, row_i, step_i, row_j, step_j, closed, count);
    for (Index k = 0; k < count; k++) expect("update", get(ops, F, k), updated[k], rounding);
    expect("top is open", get(ops, closed, i), 0, 0);
    expect("top", updated[i], top, SCAN_LIMIT * epsilon_of(ops) * fabs(top) + rounding);

    const Partner partner = ops->find_partner(F, F_i, row_i, halves, half_i, least_curvature, closed, count);
    expect("partner is open", get(ops, closed, partner.position), 0, 0);
    expect("partner", gains[partner.position], best, 0.07 * best);
    expect("partner's gain", partner.gain, gains[partner.position], 0.036 * gains[partner.position]);
    expect("partner's violation", partner.violation, widest, rounding);
    free(F), free(row_i), free(row_j), free(closed), free(halves);
}

void check_scans(const Ops *ops)
{
    for (Index count = SCAN_PADDING; count <= SCAN_LIMIT; count += SCAN_PADDING) check_step(ops, count);
}

void check_deal(const InstructionSet *isa)
{
    enum { BUCKETS = 27, DEALS = 9 };
    const double enough = 0.5;
    double *limits = random_reals(isa->float64, BUCKETS * DEALS), *sums = random_reals(isa->float64, BUCKETS * DEALS);
    for (Index k = 0; k < BUCKETS * DEALS; k += 4) limits[k] = -INFINITY; /* variables that cannot move */
    for (int sign = -1; sign <= 1; sign += 2) {
        double worst[BUCKETS], offers[BUCKETS];
        int64_t worst_places[BUCKETS], offer_places[BUCKETS];
        for (Index k = 0; k < BUCKETS; k++) worst[k] = offers[k] = -INFINITY, worst_places[k] = offer_places[k] = -1;
        for (Index first = 0; first < BUCKETS * DEALS; first += BUCKETS)
            isa->deal(limits, sums, sign, first, BUCKETS, enough, (Leaders){worst, worst_places},
                        (Leaders){offers, offer_places});

        for (Index k = 0; k < BUCKETS; k++) {
            double best = -INFINITY, offer = -INFINITY;
            Index best_place = -1, offer_place = -1;
            for (Index place = k; place < BUCKETS * DEALS; place += BUCKETS) {
                const double score = limits[place] + sign * sums[place];
                if (score > best) best = score, best_place = place;
                if (offer < enough) offer = best, offer_place = best_place;
            }
            expect("worst", worst[k], best, 0), expect("worst's place", worst_places[k], best_place, 0);
            expect("offer", offers[k], offer, 0), expect("offer's place", offer_places[k], offer_place, 0);
        }
    }
    free(limits), free(sums);
}
