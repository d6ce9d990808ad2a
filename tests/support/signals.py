"""A stop-line loop at a traffic signal, simulated second by second over any demand."""

import numpy as np

DAY = 86400
PLAN_HOURS = (0, 6, 9.5, 15.5, 19.5, 22)  # when each plan of the day begins
CONTROLS = ("fixed", "plans", "locked", "actuated")


def stop_line_counts(demand, step, interval, control, random):
    """Counts per `interval`, for `demand` in vehicles per `step` seconds from a midnight on.

    fixed: one cycle length. plans: one for each part of the day, running free. locked: those plans, counted
    from midnight, so every day is alike. actuated: the cycle grows with demand, and no two are equal.
    """
    rate = np.repeat(demand / step, step)
    seconds = np.arange(len(rate))
    peak = np.quantile(rate, 0.995)
    cycles = random.integers(12, 37, len(PLAN_HOURS)) * 5
    cycle = cycles[np.searchsorted(PLAN_HOURS, seconds % DAY / 3600, "right") - 1]
    if control == "fixed":
        phase = seconds / (cycles[0] + random.random())
    elif control == "plans":
        phase = np.cumsum(1 / (cycle + random.random()))
    elif control == "locked":
        phase = seconds % DAY / cycle
    else:
        hourly = np.convolve(demand, np.ones(3600 // step) / 3600, "same").repeat(step)
        jitter = np.exp(random.normal(0, 0.03, len(rate) // 120 + 1)).repeat(120)[: len(rate)]
        phase = np.cumsum(jitter / (60 + cycles[0] / 2 * np.minimum(hourly / peak, 1)))
    green = random.uniform(0.25, 0.55)
    capacity = np.cumsum(phase % 1 < green) * peak * random.uniform(1.05, 1.5) / green
    arrived = np.cumsum(random.poisson(rate))
    # Lindley's recursion for a queue, unrolled.
    passed = np.floor(capacity + np.minimum.accumulate(np.minimum(arrived - capacity, 0)) + 1e-6)
    return np.diff(passed[interval - 1 :: interval], prepend=0)
