"""The solver's tuning constants, with their reasons. They decide how fast an answer comes and when to give up.

None can make a fit "optimal": only _gate.pyx does that.
"""


def change(**values):
    """Set some constants for the whole process, while no fit is running. Returns what they were.

    It is for tests and benchmarks, which switch a shortcut off or force it on.
    """
    global policy
    cdef dict before = policy
    replaced = {name: before[name] for name in values}
    policy = before | values
    return replaced


# ---- Working sets ----

# Fresh violators a round. More make fewer rounds, but are chosen on older information, and the
# tile grows as their square. A large free set moves every round, so it takes more along with it.
policy.fresh_per_root = 4  # of the number of points
policy.many_fresh = 512  # past this the tile leaves the CPU's cache, so half that rate serves
policy.fresh_per_free = 0.5
policy.least_fresh = 64
# Rows of text are nearly orthogonal, so one move disturbs few others. While SMO is quick, few free variables stay.
policy.kept_on_text = 256
# Every active point is taken if they number at most this many times the usual set, or this few.
policy.nearly_whole = 1.5
policy.always_whole = 256
policy.whole_on_a_path = 512  # one tile then serves every value of C
# A set with this share of the variables is put in the order of its rows, so that stored values are read in order.
policy.worth_sorting = 1.0 / 24
# A tile whose values cost this many cycles keeps those of the variables that stay, if they are this share of the set.
policy.costly_value = 1.9
policy.large_tile = 900  # rows; it is then too large for the CPU's cache, and so is costly to write at all
policy.worth_keeping = 0.4
# While under this share of a set ends up free, most variables go from bound to bound, and variety pays.
policy.few_free = 0.4
# For a varied choice, a violator this far from the middle toward the worst is as good as any. The
# very worst lie close together, so moving a few of them satisfies the rest, and a round achieves little.
policy.bad_enough = 0.05
policy.bad_enough_per_root = 11  # over that of the number of points, if more: few points are varied anyway

# ---- Rounds ----

# A round ends at this share of the violation that it began with. Going further polishes variables
# whose F the rest of the problem is about to change.
policy.round_goal = 0.2
policy.whole_goal = 0.01  # when there is no rest
# After a step for each variable, SMO is zigzagging down a valley, and overshooting gets further along it.
policy.overshoot = 1.5  # any factor under 2 still gains
policy.patient_steps = 4  # SMO steps for each variable in the set, before pivots are considered
policy.steps_between_polls = 1 << 13
# A set with this share of the active points updates its own sums from its tile, and only the others need new values.
policy.tile_share = 0.1
policy.least_shared = 256  # rows of a product that are its terms too: so many repay using K's symmetry

# ---- Shrinking ----

# It is tried this often, or when the violation halves, and done if it removes this share of the points.
policy.shrink_rounds = 3
policy.shrink_share = 0.2
# F is still moving by about the violation, so a point must be clear by this share of it to be shrunk.
policy.shrink_caution = 0.2
# Shrunk points are checked when the violation has fallen to this share: some will have been misjudged,
# and precision gained without them is wasted.
policy.unshrink_share = 0.05

# ---- Precision ----

policy.tiny = 64  # up to this many points, float32 saves less than its certificate costs
policy.single_range = 1e12  # targets and bounds past this leave float32 no room
policy.zigzags_for_float64 = 3  # rounds that run out of steps, before float64 is worth its cost for pivots
# float32's noise past this share of tol would fail the certificate, and the slow last steps would be taken twice.
# So the sums are refreshed once the violation is within refresh_band times the noise. Later changes are small.
policy.harmful_noise = 1.0 / 8
policy.refresh_band = 30
policy.noise_after_refresh = 1.0 / 16
# An error bound under this share of tol is not worth a recomputation. True errors are thousands of times less.
policy.negligible = 1e-5
policy.harmless_shift = 1e-2  # of tol: how far F may move when variables free by rounding go to their bounds
# Double-double takes over when float64's bounds use this share of tol. Under it, a few more steps make room.
policy.worth_extending = 0.25
policy.hopeless_noise = 1e3  # times tol: beta itself is then too coarse, however precise its sums

# ---- Giving up ----

# A round is idle if it sets no new low, and its violation is within noise_band times the rounding noise.
# With noise past tol, it is also idle if it gains under slight_gain of the objective, or no more than rounding could.
policy.new_low = 0.9
policy.noise_band = 16
policy.slight_gain = 1e-4
policy.idle_rounds = 30
policy.idle_rounds_in_single = 3
# A new low among the active points may be undone when the rest return, so such returns are counted too.
policy.idle_unshrinkings = 3
# Rounding can fake any one gain. So rounds this near noise that is past tol are limited in all, however they look.
policy.noisy_band = 1e4
policy.noisy_rounds = 200
policy.points_per_noisy_round = 16
# With C x max K past huge_bound, a round that zigzags among many free variables makes slow progress.
# It is costly too, so it uses up several of the noisy rounds.
policy.huge_bound = 1e9
policy.many_free = 512
policy.slow_round = 12
policy.most_certificates = 8

# ---- Infinite bounds ----

policy.ray_mass = 1e7  # a beta this many times the finite bounds' sum is, in effect, a ray
policy.worth_stretching = 1.05

# ---- A large C: when to leave SMO (_large_c.pyx) ----

# At this C, for targets of unit spread and a kernel of unit size, SMO needs only a few steps for each support vector.
policy.easy_c = 24
policy.least_hardness = 3  # times easy_c: under this, one stage would do, so there is no path to follow
policy.easy_goal = 0.1     # of the targets' spread: the violation at which SMO leaves the easy problem
policy.least_split_points = 150  # on fewer, the pivots finish sooner
# Splitting takes over when SMO seems to have this many times its likely cost still to go. Zero forces it on.
policy.split_margin = 1

# ---- A large C: operator splitting (_splitting.pyx) ----

policy.growth = 2  # of C in each round; more lets in so many violators that the factor's size outweighs the saving
policy.few_bounded = 0.05  # for each free variable: a larger C then changes little, so the last stage comes next
# A round takes the bounded variables nearest to moving: so many for each free one, or this many.
policy.near_per_free = 0.15
policy.least_near = 150
policy.late_near = 1.0 / 3  # times that, once C has stopped growing
policy.most_rows = 1 << 30  # in a factor; memory sets a limit too
policy.iterations = 14       # on one factor while C grows
policy.late_iterations = 20  # and afterward
policy.relaxation = 1.7
# A variable's penalty is (2 slack + slack_floor x the targets' spread) / (room + room_floor x its range).
# Both floors fall with the violation, so that the last rounds are nearly Newton's steps on the free variables.
policy.slack_floor = 0.33
policy.room_floor = 0.03
policy.stiffness = 2  # a bounded variable's penalty is at least this many times its curvature, or isolated rows cycle
policy.idle_splits = 6  # rounds with no new low, before SMO takes over again
# Once C has stopped growing, a point is shrunk if it is clear by this share of the violation, and few enough are not.
policy.split_caution = 0.5
policy.drift = 0.1  # and by this share of the spread, since F drifts along flat valleys by more than the violation
policy.most_active = 0.6

# ---- The linear kernel's starts ----

# Newton's method comes first if its Hessians cost under this many passes over X, on this many points or more.
# Otherwise it takes over once another method has spent newton_patience of its likely cost, so it never costs much more.
policy.cheap_hessian = 3
policy.newton_points = 1500
policy.newton_patience = 0.5
policy.likely_newton_steps = 25
policy.newton_widest = 2000  # with a fixed sum; SMO does better on wider rows
# Coordinate descent judges itself on stale gradients, so it aims under tol, and lower each time it proves wrong.
policy.descent_goal = 0.5
policy.most_descents = 4
# With this few points still active after this many sweeps, SMO's tile and pivots will finish sooner.
policy.few_active = 1024
policy.many_sweeps = 200
policy.recheck_share = 0.01  # shrunk points return when the violation has fallen to this share
policy.idle_sweeps = 12  # classes in step part company after this many sweeps that do not halve the violation
# Rows' common part, such as the intercept, adds to each step's curvature but hardly to that of the slow directions.
policy.over_relaxation = 1.4
