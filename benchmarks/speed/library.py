"""The Python interface, in this process."""

import time

from benchmarks.speed.inputs import counts_file
from benchmarks.speed.table import Line, duration
from edgecast import Forecaster, backtest


def library(folder):
    import pandas as pd

    for days, number in (7, 1), (7, 12), (1, 100):
        frame = pd.read_csv(counts_file(folder, days, number))
        rows, forecaster = frame.to_numpy().tolist(), Forecaster(interval=300)
        began = time.process_time()
        backtest(frame)
        between = time.process_time()
        for row in rows:
            forecaster.add(*row)
        for what, seconds in ("backtest", between - began), ("Forecaster.add", time.process_time() - between):
            yield Line(f"`{what}`, detectors: {number}; a reading", duration(seconds / len(rows)))
