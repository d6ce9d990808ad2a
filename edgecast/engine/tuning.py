"""The constants that were chosen for accuracy, by trials on the roads in docs/accuracy.md.

Units use the defaults. To try another value, put a changed copy in `Settings.tuning`, as
`python -m benchmarks.accuracy --set NAME=VALUE` does. The numbers that define an input are beside it in
`forecast/inputs.py`, because they are part of what a model file means.

"Model scale" is the square root of a value. "Noise units" are that over the series' usual innovation.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Tuning:
    # Profile (observe/profile.py)
    smoothing_widths: tuple[int, int, int] = 360, 1200, 2400  # seconds; the narrow, middle and broad kernel
    profile_half_life: float = 56  # days
    recent_half_life: float = 2.5  # days
    workday_shrink: float = 1.5  # days of evidence that a weekday is like the other workdays
    rest_day_shrink: float = 0.3  # and that a Saturday is like a Sunday
    holiday_weight: float = 0.01  # a holiday says little about any ordinary day
    warm_hours: int = 45  # with readings: two days, less a few that a night of zeros may cost

    # Outlying history (observe/screening.py)
    longest_hold: int = 4  # days of one value that may be real: a road may be shut for a long weekend
    outlier_share: float = 0.17  # a day that lies this share of the level,
    outlier_margin: float = 0.5  # plus this much on the model scale, beyond the others counts half
    first_days: int = 8  # that are searched for level changes
    young_days: int = 28  # by this age, other days outweigh those

    # Level changes in the first days (observe/level_changes.py). Ratios are logarithms on the model scale.
    least_step: float = 0.15  # a step is at least this ratio,
    step_noise: float = 1.2  # plus this much on the model scale
    abruptness: float = 1.5  # a step counts up to this many times the jump between its two nearest readings
    agreement: float = 2  # the factor by which two measures of one change may differ
    longest_anomaly: float = 0.4  # days between two opposite steps
    longest_odd_start: float = 0.25  # days between the first reading and a step
    anomaly_ratio: float = 0.3  # from every other day
    rush_hour_ratio: float = 0.8  # by which a workday may draw away from a rest day in an hour
    lasting_share: float = 1 / 8  # of the time before a change, or of a day, that must follow it
    other_kind_weight: float = 0.05  # of a comparison between a workday and a rest day
    ratio_error: float = 0.15  # of a ratio that rests on one hour of average traffic
    ratio_scatter: float = 0.5  # the share of a ratio that its error and hourly variation may reach
    largest_factor: float = 20  # beyond it a road is shut or a loop dead, and its history is needed again

    # Residuals (observe/residuals.py)
    mean_half_lives: tuple[float, float, float] = 1.2, 3.5, 12  # short, medium, long; in quarter hours
    level_half_life: float = 200  # seconds
    revised_factor: float = 1.2  # a profile whose level changes by this makes earlier residuals meaningless
    slow_mean_slack: float = 2  # noise units by which a slow mean may outlast the quicker one
    gross_noise: float = 3  # a departure is gross past these noise units,
    gross_share: float = 0.15  # plus this share of the profile
    imputed_persistence: float = 0.97  # each interval without a reading keeps this share of the residual,
    imputed_level_pull: float = 0.25  # moves toward the neighbours' residual,
    imputed_innovation_pull: float = 0.8  # and follows their innovation,
    few_neighbours: float = 0.2  # all the less as few of them have a reading

    # Neighbours and analog days (observe/neighbours.py, forecast/analogs.py)
    correlation_half_life: float = 1500  # intervals
    correlation_shrink: float = 100  # holds back a correlation that rests on few intervals
    analog_sharpness: float = 8  # how quickly a day's weight falls with its distance
    analog_shrink: float = 0.3  # weight of the plain profile, beside 1 for the closest day

    # The beat of a signal (forecast/beat.py)
    beat_half_life: float = 14  # intervals over which swings are compared
    beat_sharpness: float = 10  # how quickly a lag's weight grows with its match
    beat_largest_swing: float = 4  # noise units

    # Known events (observe/event_effects.py, observe/closures.py)
    event_smoothing: float = 480  # seconds; applied on learning and again on looking up
    event_shrink: float = 0.4  # weight of the level before, beside 1 for each event
    event_memory: float = 15  # events, or days of a long one
    closure_half_life: float = 2  # intervals, of the share that passes,
    closure_step: float = 0.15  # unless the root changes by this share, beyond its noise
    closure_open_share: float = 0.8  # of its usual traffic shows that a road is open after all,
    closure_margin: float = 2  # with the usual raised by this many, so that a works vehicle does not

    # Faults (observe/faults.py). Thresholds are negative log probabilities.
    zero_threshold: float = 12
    repeat_threshold: float = 16
    suspect_threshold: float = 2  # such a reading raises no alert
    dispersion: float = 0.15  # of real counts beyond Poisson: the variance is μ + dispersion × μ²

    # Members (forecast/members.py)
    ridge_own_pull: float = 600  # toward the site's pooled fit, in examples
    ridge_site_pull: float = 120  # of that fit toward the model file's weights
    ridge_half_life: float = 1500  # intervals
    ridge_solve_every: int = 48  # intervals
    ridge_error_floor: float = 0.7  # noise units; errors below it count as squared, above it as absolute
    kernel_budget: int = 16
    kernel_sigma: float = 1.2
    kernel_regularization: float = 3
    kernel_label_step: float = 0.05  # turns each stored label into a local mean, which noisy errors need
    kernel_half_life: float = 2000  # updates
    kernel_share: float = 0.45  # of an error is learned, since a few stored errors are noisy
    kernel_largest_error: float = 1.5  # noise units

    # Blend (forecast/ensemble.py)
    # The logarithm of each member's first weight; 0 if it is not named. Far below 0 leaves a member out.
    first_log_weights: Mapping[str, float] = field(
        default_factory=lambda: {"linear": -1, "kernel": 1, "trees": -0.5}
    )
    blend_rate: float = 0.05
    blend_memory: float = 2000  # intervals

    # Shift guard (forecast/shift.py), in noise units
    shift_memory: float = 0.95  # per interval
    shift_half_weight: float = 4  # the summed gain at which the present level gets half the weight
    shift_largest_gain: float = 2  # in one interval: its weight grows slowly,
    shift_largest_loss: float = 9  # and goes at once

    # Band (forecast/bands.py)
    band_rate: float = 0.0007
    band_first_rate: float = 0.004
    band_site_share: float = 2  # of the mean step of the site's like series, beside a series' own
    band_hourly_power: float = 0.25  # of the errors at that hour of the day
    band_hourly_days: float = 30
    band_recent_share: float = 0.2  # of the latest errors
    band_recent_rate: float = 0.13
    band_lasting: float = 0.4  # share of the way from the forecast to the last reading,
    band_growing: float = 0.2  # of the last step away from the profile,
    band_clearing: float = 0.12  # and of the way back to the profile, times the horizon's logarithm
    stale_half_life: float = 3600  # seconds in which the last reading loses half its worth

    # Groups and routes (forecast/bottom_up.py)
    member_correlation: float = 0.35  # of their errors, for the band of a group that is estimated

    # Chances (forecast/chances.py), in information: a forecast with a chance p brings p × (1 - p)
    chance_pull: float = 6  # toward the first weights
    chance_memory: float = 200

    # Unusual traffic (observe/departures.py), in deviations
    # Down and up. Crowds and jams that often return raise what is usual, so a fall must be larger.
    unusual_slack: tuple[float, float] = 1.25, 1
    unusual_threshold: float = 5
    unusual_cut: float = 4  # so that one reading is never enough
    unusual_share: float = 0.09  # of the usual root: the least deviation, about 18% of the value
    unusual_seconds: int = 600  # that it must have lasted
    unusual_support: float = 0.5  # earlier days of that kind

    # Learning (forecast/forecaster.py): a departure from a single earlier day is not learned from past
    odd_day_share: float = 0.25  # this share of the profile,
    odd_day_margin: float = 2  # plus this much on the model scale
