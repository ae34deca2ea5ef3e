from fastsmo._engine._simd cimport Index

# _policy.pyx has each value, and its reason.
cdef struct Policy:
    # Working sets
    double fresh_per_root
    double many_fresh
    double fresh_per_free
    Index least_fresh
    Index kept_on_text
    double nearly_whole
    Index always_whole
    Index whole_on_a_path
    double worth_sorting
    double costly_value
    Index large_tile
    double worth_keeping
    double few_free
    double bad_enough
    double bad_enough_per_root

    # Rounds
    double round_goal
    double whole_goal
    double overshoot
    Index patient_steps
    Index steps_between_polls
    double tile_share
    Index least_shared

    # Shrinking
    Index shrink_rounds
    double shrink_share
    double shrink_caution
    double unshrink_share

    # Precision
    Index tiny
    double single_range
    Index zigzags_for_float64
    double harmful_noise
    double refresh_band
    double noise_after_refresh
    double negligible
    double harmless_shift
    double worth_extending
    double hopeless_noise

    # Giving up
    double new_low
    double noise_band
    double slight_gain
    Index idle_rounds
    Index idle_rounds_in_single
    Index idle_unshrinkings
    double noisy_band
    Index noisy_rounds
    Index points_per_noisy_round
    double huge_bound
    Index many_free
    Index slow_round
    int most_certificates

    # Infinite bounds
    double ray_mass
    double worth_stretching

    # A large C: when to leave SMO
    double easy_c
    double least_hardness
    double easy_goal
    Index least_split_points
    double split_margin

    # A large C: operator splitting
    double growth
    double few_bounded
    double near_per_free
    Index least_near
    double late_near
    Index most_rows
    Index iterations
    Index late_iterations
    double relaxation
    double slack_floor
    double room_floor
    double stiffness
    Index idle_splits
    double split_caution
    double drift
    double most_active

    # The linear kernel's starts
    double cheap_hessian
    Index newton_points
    double newton_patience
    double likely_newton_steps
    Index newton_widest
    double descent_goal
    Index most_descents
    Index few_active
    Index many_sweeps
    double recheck_share
    Index idle_sweeps
    double over_relaxation

cdef Policy policy
