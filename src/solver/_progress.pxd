from fastsmo._engine._simd cimport Index

# How the search has been going.
cdef struct Progress:
    double objective        # maximised: target' beta - beta' K beta / 2, by the rounds' own account
    double best_violation   # of the active points, since they last changed
    double best_of_all      # with no point shrunk
    bint has_gained         # by more than rounding could, since the latest unshrinking
    Index idle_rounds       # since the latest new low
    Index idle_unshrinkings
    Index noisy_rounds_left

cdef Progress new_progress(double objective, Index n_points) noexcept nogil
cdef void note_round(Progress *progress, double violation, double gain, double length, double noise,
                     double tol) noexcept nogil
cdef void note_slow_round(Progress *progress) noexcept nogil
cdef void note_unshrinking(Progress *progress, double violation) noexcept nogil
cdef void forgive(Progress *progress) noexcept nogil
cdef bint is_stuck(const Progress *progress) noexcept nogil
