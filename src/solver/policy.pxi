# The solver's tuning constants, with their reasons. They decide how fast an answer comes and when to give up.
# None can make a fit "optimal": only _gate.pyx does that.

# ---- Working sets ----

# Fresh violators a round. More make fewer rounds, but are chosen on older information, and the
# tile grows as their square. A large free set moves every round, so it takes more along with it.
cdef double FRESH_PER_ROOT = 4  # of the number of points
cdef double MANY_FRESH = 512    # past this the tile leaves the CPU's cache, so half that rate serves
cdef double FRESH_PER_FREE = 0.5
cdef Py_ssize_t LEAST_FRESH = 64
# Every active point is taken if they number at most this many times the usual set, or this few.
cdef double NEARLY_WHOLE = 1.5
cdef Py_ssize_t ALWAYS_WHOLE = 256
cdef Py_ssize_t WHOLE_ON_A_PATH = 512  # one tile then serves every value of C
# A set with this share of the variables is put in the order of its rows, so that stored values are read in order.
cdef double WORTH_SORTING = 1.0 / 24
# A tile whose values cost this many cycles keeps those of the variables that stay, if they are this share of the set.
cdef double COSTLY_VALUE = 1.9
cdef double WORTH_KEEPING = 0.4
# While under this share of a set ends up free, most variables go from bound to bound, and variety pays.
cdef double FEW_FREE = 0.4
# For a varied choice, a violator this far from the middle toward the worst is as good as any. The
# very worst lie close together, so moving a few of them satisfies the rest, and a round achieves little.
cdef double BAD_ENOUGH = 0.05

# ---- Rounds ----

# A round ends at this share of the violation that it began with. Going further polishes variables
# whose F the rest of the problem is about to change.
cdef double ROUND_GOAL = 0.2
cdef double WHOLE_GOAL = 0.01  # when there is no rest
cdef Py_ssize_t PATIENT_STEPS = 4  # SMO steps for each variable in the set, before pivots are considered
cdef Py_ssize_t STEPS_BETWEEN_POLLS = 1 << 13

# ---- Shrinking ----

# It is tried this often, or when the violation halves, and done if it removes this share of the points.
cdef Py_ssize_t SHRINK_ROUNDS = 3
cdef double SHRINK_SHARE = 0.2
# F is still moving by about the violation, so a point must be clear by this share of it to be shrunk.
cdef double SHRINK_CAUTION = 0.2
# Shrunk points are checked when the violation has fallen to this share: some will have been misjudged,
# and precision gained without them is wasted.
cdef double UNSHRINK_SHARE = 0.05

# ---- Precision ----

cdef Py_ssize_t TINY = 64              # up to this many points, float32 saves less than its certificate costs
cdef double SINGLE_RANGE = 1e12        # targets and bounds past this leave float32 no room
cdef Py_ssize_t ZIGZAGS_FOR_EXACT = 3  # rounds that run out of steps, before float64 is worth its cost for pivots
# float32's noise past this share of tol would fail the certificate, and the slow last steps would be taken twice.
# So the sums are refreshed once the violation is within REFRESH_BAND times the noise. Later changes are small.
cdef double HARMFUL_NOISE = 1.0 / 8
cdef double REFRESH_BAND = 30
cdef double NOISE_AFTER_REFRESH = 1.0 / 16
# An error bound under this share of tol is not worth a recomputation. True errors are thousands of times less.
cdef double NEGLIGIBLE = 1e-5
cdef double HARMLESS_SHIFT = 1e-2  # of tol: how far F may move when variables that are free by rounding go to their bounds
# Long double takes over when float64's bounds use this share of tol. Under it, a few more steps make room.
cdef double WORTH_EXTENDING = 0.25
cdef double HOPELESS_NOISE = 1e3  # times tol: beta itself is then too coarse, however exact its sums

# ---- Giving up ----

# A round is idle if it sets no new low, and its violation is within NOISE_BAND times the rounding noise.
# With noise past tol, it is also idle if it gains under SLIGHT_GAIN of the objective, or no more than rounding could.
cdef double NEW_LOW = 0.9
cdef double NOISE_BAND = 16
cdef double SLIGHT_GAIN = 1e-4
cdef Py_ssize_t IDLE_ROUNDS = 30, IDLE_ROUNDS_IN_SINGLE = 3
# A new low among the active points may be undone when the rest return, so such returns are counted too.
cdef Py_ssize_t IDLE_UNSHRINKINGS = 3
# Rounding can fake any one gain. So rounds this near noise that is past tol are limited in all, however they look.
cdef double NOISY_BAND = 1e4
cdef Py_ssize_t NOISY_ROUNDS = 200, POINTS_PER_NOISY_ROUND = 16
# With C x max K past VAST_BOUND, a round that zigzags among a CROWD of free variables only creeps.
# It is costly too, so it uses up several of the noisy rounds.
cdef double VAST_BOUND = 1e9
cdef Py_ssize_t CROWD = 512, CROWDED_ROUND = 12
cdef int MOST_CERTIFICATES = 8

# ---- Infinite bounds ----

cdef double RAY_MASS = 1e7  # a beta this many times the finite bounds' sum is, in effect, a ray
cdef double WORTH_STRETCHING = 1.05

# ---- The linear kernel's starts ----

# Newton's method comes first if its Hessians cost under this many passes over X, on this many points or more.
# Otherwise it takes over once another method has spent NEWTON_PATIENCE of its likely cost, so it never costs much more.
cdef double CHEAP_HESSIAN = 3
cdef Py_ssize_t NEWTON_POINTS = 1500
cdef double NEWTON_PATIENCE = 0.5
cdef double LIKELY_NEWTON_STEPS = 25
cdef Py_ssize_t NEWTON_WIDEST = 2000  # with a fixed sum; SMO does better on wider rows
# Coordinate descent judges itself on stale gradients, so it aims under tol, and lower each time it proves wrong.
cdef double DESCENT_GOAL = 0.5
cdef int MOST_DESCENTS = 4
# With this few points still active after this many sweeps, SMO's tile and pivots will finish sooner.
cdef Py_ssize_t FEW_ACTIVE = 1024, MANY_SWEEPS = 200
cdef double RECHECK_SHARE = 0.01  # shrunk points return when the violation has fallen to this share
cdef Py_ssize_t IDLE_SWEEPS = 12  # classes in step part company after this many sweeps that do not halve the violation
# Rows' common part, such as the intercept, adds to each step's curvature but hardly to that of the slow directions.
cdef double OVER_RELAXATION = 1.4
