"""Tells a search that is still gaining from one that only stirs its own rounding errors."""

from libc.math cimport INFINITY, fabs

from fastsmo._engine._policy cimport policy


cdef Progress new_progress(double objective, Index n_points) noexcept nogil:
    cdef Index noisy_rounds = policy.noisy_rounds + n_points // policy.points_per_noisy_round
    return Progress(objective, INFINITY, INFINITY, False, 0, 0, noisy_rounds)


cdef void note_round(Progress *progress, double violation, double gain, double length, double noise,
                     double tol) noexcept nogil:
    """A round began at this violation, moved beta this far, and claims this gain. F has this much noise."""
    progress.objective += gain
    cdef bint gained = gain > 0 and violation >= policy.noise_band * noise
    if noise > tol:
        gained &= gain > max(policy.noise_band * noise * length, policy.slight_gain * fabs(progress.objective))
        progress.noisy_rounds_left -= not violation > policy.noisy_band * noise
    progress.has_gained |= gained
    if violation < policy.new_low * progress.best_violation:
        progress.best_violation = violation
        progress.idle_rounds = 0
    else:
        progress.idle_rounds += not gained


cdef void note_slow_round(Progress *progress) noexcept nogil:
    progress.noisy_rounds_left -= policy.slow_round


cdef void note_unshrinking(Progress *progress, double violation) noexcept nogil:
    if violation < policy.new_low * progress.best_of_all:
        progress.best_of_all = violation
        progress.idle_unshrinkings = 0
    else:
        progress.idle_unshrinkings += not progress.has_gained
    progress.best_violation = INFINITY
    progress.has_gained = False


cdef void forgive(Progress *progress) noexcept nogil:
    """The sums have become more precise, so what failed before may work now."""
    progress.best_violation = progress.best_of_all = INFINITY
    progress.idle_rounds = progress.idle_unshrinkings = 0
    progress.noisy_rounds_left = max(progress.noisy_rounds_left, policy.idle_rounds)


cdef bint is_stuck(const Progress *progress) noexcept nogil:
    if progress.idle_rounds >= policy.idle_rounds or progress.idle_unshrinkings >= policy.idle_unshrinkings:
        return True
    return progress.noisy_rounds_left <= 0
