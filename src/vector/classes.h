/* Dual coordinate descent for several classes against the rest at once, one in each lane. Only float32 has it. */

/* fitted = row . w, or with a step, w += step * row. w holds a vector for each feature. */
INLINE vec TYPED(pass_over_row)(const int moves, const Matrix *matrix, Index row, real *restrict w, vec step)
{
    const int32_t *columns = matrix->columns;
    const double *doubles = matrix->doubles;
    const float *singles = matrix->singles;
    const int64_t end = matrix->starts[row + 1];
    vec sums[2] = {{0}};
    for (int64_t e = matrix->starts[row]; e < end; e++) {
        const real value = doubles ? (real)doubles[e] : singles[e];
        real *own = w + columns[e] * (Index)LANES;
        const vec older = sums[0]; /* two sums take turns, to hide the latency */
        if (moves) store(own, load(own) + value * step);
        else sums[0] = sums[1], sums[1] = older + value * load(own);
    }
    return sums[0] + sums[1];
}

INLINE vec TYPED(where)(bits chosen, vec a, vec b) { return (vec)((chosen & (bits)a) | (~chosen & (bits)b)); }

static Index TYPED(sweep_classes)(const Matrix *matrix, Classes *classes, Index *order, Index first, Index last, Index kept)
{
    const vec zero = splat(0), one = splat(1), own_costs = load(classes->own_costs), rest_costs = load(classes->rest_costs);
    const bits numbers = TYPED(lane_numbers)() + (word)classes->first;
    vec intercepts = load(classes->intercepts), rising = load(classes->rising), falling = load(classes->falling);
    for (Index k = first; k < last; k++) {
        const Index point = order[k], row = classes->rows[point];
        if (k + 2 < last) {
            prefetch_row(matrix, classes->rows[order[k + 2]]);
            __builtin_prefetch(classes->alpha + order[k + 2] * LANES);
        }
        if (k + 1 < last) {
            const Index next = classes->rows[order[k + 1]];
            for (Index e = matrix->starts[next]; e < matrix->starts[next + 1]; e++)
                __builtin_prefetch(classes->w + matrix->columns[e] * (Index)LANES, 0, 2);
        }
        const bits own = (bits)(numbers == (word)classes->labels[point]);
        const vec y = TYPED(where)(own, one, -one), alpha = load(classes->alpha + point * LANES);
        const vec cost = (real)classes->weights[point] * TYPED(where)(own, own_costs, rest_costs);
        const vec ridge = classes->squared ? (real)0.5 / larger(cost, splat(1e-20)) : zero;
        const vec upper = classes->squared ? cost * (real)1e20 : cost;

        const vec fitted = TYPED(pass_over_row)(0, matrix, row, classes->w, zero) + intercepts;
        const vec slope = 1 - y * fitted - ridge * alpha;
        const vec curvature = larger((real)(matrix->norms[row] + classes->constant) + ridge, splat(1e-20));
        const vec moved = smaller(larger(alpha + (real)classes->relaxation * slope / curvature, zero), upper), step = y * (moved - alpha);
        const vec can_rise = TYPED(where)((bits)(alpha < upper), slope, splat(LOWEST));
        const vec can_fall = TYPED(where)((bits)(alpha > zero), -slope, splat(LOWEST));
        rising = larger(TYPED(where)(own, can_rise, can_fall), rising);
        falling = larger(TYPED(where)(own, can_fall, can_rise), falling);
        if (TYPED(lane_max)(TYPED(size)(step)) > 0) {
            store(classes->alpha + point * LANES, moved);
            TYPED(pass_over_row)(1, matrix, row, classes->w, step);
            intercepts += (real)classes->constant * step;
        }
        order[k] = order[kept], order[kept] = point;
        kept += TYPED(lane_max)(larger(can_rise, can_fall)) > -classes->clearance;
    }
    store(classes->intercepts, intercepts), store(classes->rising, rising), store(classes->falling, falling);
    return kept;
}
