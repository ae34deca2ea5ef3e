/* Checks every operation of the vector code against scalar formulas, at each instruction set that this CPU runs.
 * It needs no Python, so it can be cross-compiled. Buffers have their exact sizes, for the sanitizers. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "vector.h"

#define LENGTH(array) (Index)(sizeof(array) / sizeof *(array))
#define UNTOUCHED 7.0 /* what an output holds beforehand */

extern char context[200]; /* printed with a failure */
extern long comparisons;
#define SET_CONTEXT(...) snprintf(context, sizeof context, __VA_ARGS__)

void fail(const char *what, double found, double wanted, double error);

static inline void expect(const char *what, double found, double wanted, double error)
{
    comparisons++;
    if (!(fabs(found - wanted) <= error) && found != wanted) fail(what, found, wanted, error);
}

/* Uniform on [-1, 1], and exact in float32. */
static inline double draw(void) { return (rand() % 32769 - 16384) / 16384.0; }

static inline double get(const Ops *ops, const void *reals, Index k)
{
    return ops->real_size == 4 ? ((const float *)reals)[k] : ((const double *)reals)[k];
}

static inline void put(const Ops *ops, void *reals, Index k, double value)
{
    if (ops->real_size == 4) ((float *)reals)[k] = value;
    else ((double *)reals)[k] = value;
}

static inline void *random_reals(const Ops *ops, Index count)
{
    void *reals = malloc(count * ops->real_size);
    for (Index k = 0; k < count; k++) put(ops, reals, k, draw());
    return reals;
}

/* Not ops->epsilon, which is itself under test. */
static inline double epsilon_of(const Ops *ops) { return ops->real_size == 4 ? FLT_EPSILON : DBL_EPSILON; }

enum { ROWS = 131 }; /* a prime, so a pack that repeats them shows any shift by lanes or panels */
enum { SINGLES = 1, CENTRED = 2, ROUNDED = 4, SHUFFLED = 8 };

typedef struct {
    const char *name;
    int layout;
    Index width;
    int options;
    double offset; /* added to the first feature; a large one makes every row "far" for a decaying kernel */
    Index gap;     /* unused columns after each sparse feature */
} Shape;

/* What the scalar formulas need of two rows. */
typedef struct {
    double overlap, distance;
    double size, terms; /* of the overlap's sum, for its rounding error */
} Pair;

/* Random rows in one layout, with the true overlaps of every two. */
typedef struct {
    const Shape *shape;
    int overlap;
    Matrix matrix;
    double *plain; /* [row][feature], centre subtracted */
    Pair pairs[ROWS][ROWS];
} Sample;

Sample *make_sample(const Shape *shape, int overlap);
void free_sample(Sample *sample);

/* The instruction sets end with NULL. If `quick`, only one link of each sample gets the large packs. */
void check_tiles(const InstructionSet *const *isas, const Sample *sample, int quick);
void check_rows(const InstructionSet *isa, const Sample *sample);
void check_matrices(const Ops *ops);
void check_scans(const Ops *ops);
void check_cholesky(const Ops *ops);
void check_deal(const InstructionSet *isa);
