/* Runs every check on every shape of matrix. check.h says what this program is for. */
#include <string.h>

#include "check.h"

extern const InstructionSet wide_shapes;

static const Shape SHAPES[] = {
    {"one feature", LAYOUT_DENSE, 1, CENTRED | ROUNDED},
    {"narrow dense", LAYOUT_DENSE, 7, 0},
    {"narrow dense, float32", LAYOUT_DENSE, 19, SINGLES},
    {"narrow dense, float32, centred", LAYOUT_DENSE, 43, SINGLES | CENTRED},
    {"wide dense, rounded", LAYOUT_DENSE, 2 * FEATURE_BLOCK + 5, CENTRED | ROUNDED},
    {"wide dense, centred", LAYOUT_DENSE, FEATURE_BLOCK + 1, CENTRED},
    {"wide dense, float32", LAYOUT_DENSE, FEATURE_BLOCK + 9, SINGLES},
    {"far dense", LAYOUT_DENSE, 5, CENTRED | ROUNDED, 300},
    {"narrow sparse", LAYOUT_SPARSE, 90, 0},
    {"full panels, sparse, float32", LAYOUT_SPARSE, PANEL_FEATURES, SINGLES},
    {"wide sparse", LAYOUT_SPARSE, 3 * PANEL_FEATURES, 0},
    {"hashed sparse, float32", LAYOUT_SPARSE, 200, SINGLES, 0, 999},
    {"far sparse", LAYOUT_SPARSE, 40, 0, 300},
    {"table", LAYOUT_TABLE, 7, 0},
    {"table, float32", LAYOUT_TABLE, 7, SINGLES},
    {"shuffled table", LAYOUT_TABLE, 7, SHUFFLED},
    {"shuffled table, float32", LAYOUT_TABLE, 7, SINGLES | SHUFFLED},
};
static const int OVERLAPS[] = {OVERLAP_PRODUCT, OVERLAP_MINIMUM, OVERLAP_SHARED, OVERLAP_HARMONIC};

char context[200];
long comparisons;
static long failures;

void fail(const char *what, double found, double wanted, double error)
{
    if (failures++ < 20) printf("FAILED %s (%s): %.17g is not within %.3g of %.17g\n", what, context, found, error, wanted);
}

static void check_without_features(const InstructionSet *isa)
{
    const Ops *precisions[] = {isa->float32, isa->float64};
    for (Index p = 0; p < LENGTH(precisions); p++) {
        const Ops *ops = precisions[p];
        SET_CONTEXT("%s, float%d", isa->name, 8 * ops->real_size);
        expect("epsilon", ops->epsilon, epsilon_of(ops), 0);
        check_matrices(ops);
        check_scans(ops);
        check_cholesky(ops);
    }
    check_deal(isa);
}

int main(int argc, char **argv)
{
    const int quick = argc > 1 && !strcmp(argv[1], "--quick"); /* for an emulator */
    const InstructionSet *isas[8] = {0};
    int count = 0;
    for (; fastsmo_instruction_set(count); count++) isas[count] = fastsmo_instruction_set(count);
#ifdef __x86_64__
    if (isas[0]->float32->lanes < wide_shapes.float32->lanes) isas[count++] = &wide_shapes;
#endif

    for (int k = 0; k < count; k++) check_without_features(isas[k]);
    for (Index s = 0; s < LENGTH(SHAPES); s++)
        for (Index o = 0; o < LENGTH(OVERLAPS); o++) {
            Sample *sample = make_sample(SHAPES + s, OVERLAPS[o]);
            check_tiles(isas, sample, quick);
            for (int k = 0; k < count && SHAPES[s].layout != LAYOUT_TABLE; k++) check_rows(isas[k], sample);
            free_sample(sample);
        }
    for (int k = 0; k < count; k++) printf("%s%s", isas[k]->name, k + 1 < count ? ", " : ": ");
    printf("%ld comparisons, %ld failed\n", comparisons, failures);
    return failures != 0;
}
