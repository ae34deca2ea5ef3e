/* Everything that exists in both precisions. isa.h includes this file twice. */
#include "lanes.h"
#include "kernels.h"
#include "matrices.h"
#include "pack.h"
#include "overlaps.h"
#include "tiles.h"
#include "scans.h"
#include "cholesky.h"

static const Ops TYPED(ops) = {
    .real_size = REAL_BYTES,
    .lanes = LANES,
    .epsilon = EPSILON,
    .closed = BY_PRECISION(1e25, 1e200),
    .pack = TYPED(pack),
    .tile = TYPED(tile),
    .transpose = TYPED(transpose),
    .compare_mirrored = TYPED(compare_mirrored),
    .combine = TYPED(combine),
    .update_and_find_top = TYPED(update_and_find_top),
    .find_partner = TYPED(find_partner),
    .eliminate = TYPED(eliminate),
    .substitute = TYPED(substitute),
    .subtract_down = TYPED(subtract_down),
    .subtract_across = TYPED(subtract_across),
};
