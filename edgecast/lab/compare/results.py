"""What the studies found. `--json` prints a CompareResult as it stands here."""

from datetime import datetime

from msgspec import Struct

LAST, WEEKLY, ENGINE = "last value", "weekly average", "edgecast"
GBRT, FOREST, ARIMA = "GBRT", "random forest", "ARIMA"
ALL, PEAK, OFF_PEAK = "all", "peak", "off-peak"
PROPOSED = {"flow": "FB-KRLS", "travel_time": GBRT}  # by each study's paper
TITLES = {"flow": "Flow study", "travel_time": "Travel-time study"}


class MethodScore(Struct, frozen=True):
    """One method at one horizon. All rows of a series, horizon and period have the same points."""

    method: str
    horizon: int
    period: str
    points: int
    mape: float | None  # percent; true zeros are left out
    rmse: float
    nrmse: float | None  # RMSE over the standard deviation of the true values
    mae: float
    fit_seconds: float | None  # CPU time; None for what learns as it goes
    step_microseconds: float | None  # CPU time of one forecast and, if it learns, one update
    settings: dict[str, float]


class TradeOff(Struct, frozen=True):
    """RMSE on the validation part as trees are added."""

    learning_rate: float
    leaves: int
    trees: list[int]
    rmse: list[float]


class PartialDependence(Struct, frozen=True):
    """The mean forecast when one input is set to each of these values."""

    values: list[float]
    forecasts: list[float]


class BoostingAnalysis(Struct, frozen=True):
    """What the boosted trees learned. Trade-off and dependence are those of the first horizon."""

    trade_off: list[TradeOff]
    influence: dict[int, dict[str, float]]  # by horizon and input: percent of the reduction in error
    partial_dependence: dict[str, PartialDependence]

    def inputs(self) -> list[str]:
        """The most influential at the first horizon comes first."""
        first = self.influence[min(self.influence)]
        return sorted(first, key=lambda name: -first[name])


class SeriesResult(Struct, frozen=True):
    detector: str
    train_readings: int
    test_readings: int
    test_from: datetime
    test_until: datetime  # the start of the last interval
    rows: list[MethodScore]
    notes: list[str]
    boosting: BoostingAnalysis | None = None


class RankingRow(Struct, frozen=True):
    """One method over all the series that have its row."""

    method: str
    horizon: int
    period: str
    series: int
    rank: int  # by relative_rmse
    relative_rmse: float  # geometric mean of its RMSE over the last value's
    mape: float | None  # this and the next two are means
    nrmse: float | None
    step_microseconds: float | None
    published_rank: int | None  # among the paper's ten, at horizon 1


class Study(Struct, frozen=True):
    name: str  # flow or travel_time
    protocol: str  # in words
    horizons: tuple[int, ...]
    ranking: list[RankingRow]
    series: list[SeriesResult]
    skipped: dict[str, str]  # detector: why


class CompareResult(Struct, frozen=True):
    interval: int
    studies: list[Study]
