/* The linear kernel's shortcut: rows times w, in float64. */

static void project(const Matrix *matrix, const Index *ids, Index first, Index last, const double *w, double *out)
{
    const Index width = matrix->width;
    for (Index r = first; r < last; r++) {
        double even = 0, odd = 0;
        if (matrix->starts) {
            int64_t e = matrix->starts[ids[r]], end = matrix->starts[ids[r] + 1];
            for (; e + 1 < end; e += 2) {
                even += matrix->values[e] * w[matrix->columns[e]];
                odd += matrix->values[e + 1] * w[matrix->columns[e + 1]];
            }
            if (e < end) even += matrix->values[e] * w[matrix->columns[e]];
        } else {
            const double *x = matrix->values + ids[r] * width, *centre = matrix->centre;
            vec sum = {0};
            Index k = 0;
            for (; k + LANES <= width; k += LANES) sum += (load(x + k) - load(centre + k)) * load(w + k);
            for (; k < width; k++) odd += (x[k] - centre[k]) * w[k];
            even = lane_sum_exact(sum);
        }
        out[r] += even + odd;
    }
}
