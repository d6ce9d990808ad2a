"""One set of checks for all three filters.

kafbox.csv is a synthetic series with the forecasts of KAFBOX, Steven Van Vaerenbergh's toolbox.
"""

import copy
import doctest
import pickle
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecast.models import ALDKRLS, FBKRLS, KLMS
from tests.support.textbook import TextbookALDKRLS, TextbookFBKRLS, TextbookKLMS, flows, forecasts

FB = {"budget": 12, "sigma": 0.5, "regularization": 0.1}
CASES = {
    "fbkrls": (FBKRLS, TextbookFBKRLS, FB),
    "fbkrls-labels": (FBKRLS, TextbookFBKRLS, FB | {"label_step": 0.1}),
    "fbkrls-ageing": (FBKRLS, TextbookFBKRLS, FB | {"half_life": 40}),
    "klms": (KLMS, TextbookKLMS, {"budget": 12, "sigma": 0.5, "step": 0.3, "threshold": 1e-3}),
    "klms-plain": (KLMS, TextbookKLMS, {"budget": 12, "sigma": 0.5, "step": 0.3, "threshold": None}),
    "aldkrls": (ALDKRLS, TextbookALDKRLS, {"budget": 12, "sigma": 0.5, "threshold": 1e-3}),
}
PAIRS = flows(300)
each_filter = pytest.mark.parametrize("case", CASES)


def build(case, pairs=(), **changes):
    kind, _, settings = CASES[case]
    model = kind(**settings | changes)
    forecasts(model, pairs)
    return model


def frozen(model):
    return {name: array.tobytes() for name, array in model.state().items()}


@pytest.mark.parametrize(
    ("column", "model"),
    [
        (5, FBKRLS(budget=30, sigma=0.5, regularization=0.1, label_step=0)),
        (6, ALDKRLS(budget=30, sigma=0.5, threshold=1e-3)),
        (7, KLMS(budget=1000, sigma=0.5, step=0.3, threshold=None)),
    ],
)
def test_matches_kafbox(column, model):
    table = np.loadtxt(Path(__file__).with_name("kafbox.csv"), delimiter=",", skiprows=1)
    said = forecasts(model, zip(table[:, :4], table[:, 4], strict=True))
    assert np.abs(said - table[:, column]).max() < 1e-8


@each_filter
@pytest.mark.parametrize("budget", [1, 12, 60])
def test_matches_the_textbook_below_and_at_its_budget(case, budget):
    _, textbook, settings = CASES[case]
    expected = forecasts(textbook(**settings | {"budget": budget}), PAIRS)
    assert np.abs(forecasts(build(case, budget=budget), PAIRS) - expected).max() < 1e-8


@each_filter
def test_says_zero_while_empty_and_takes_lists(case):
    model = build(case)
    assert model.predict([1, 2]) == model.predict([1, 2, 3]) == 0.0
    model.update([1, 2, 3], 4)
    assert type(model.predict([1, 2, 3])) is float
    assert model.predict([1, 2, 3]) > 0


@each_filter
def test_predicting_changes_nothing(case):
    asked, left_alone = build(case), build(case)
    for (x, y), (other, _) in zip(PAIRS, reversed(PAIRS), strict=True):
        before = frozen(asked)
        asked.predict(x)
        asked.predict(other)
        assert frozen(asked) == before
        asked.update(x, y)
        left_alone.update(x, y)
    assert frozen(asked) == frozen(left_alone)


@each_filter
def test_a_reused_input_buffer_is_neither_kept_nor_changed(case):
    model, buffer = build(case), np.zeros(4)
    for x, y in PAIRS:
        model.predict(buffer)
        buffer[:] = x
        model.update(buffer, y)
        assert (buffer == x).all()
    assert frozen(model) == frozen(build(case, PAIRS))


@each_filter
def test_memory_is_bounded(case):
    model = build(case, PAIRS)
    tracemalloc.start()
    forecasts(model, PAIRS * 3)
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert grown < 900 * 8  # less than one number a step


def restored(case, model):
    fresh = build(case)
    fresh.predict(PAIRS[101][0])
    fresh.restore(model.state())
    return fresh


@each_filter
@pytest.mark.parametrize("steps", [0, 5, 101])
def test_a_restored_or_copied_model_continues_identically(case, steps):
    model = build(case, PAIRS[:steps])
    twins = [restored(case, model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    expected = forecasts(model, PAIRS[steps:])
    for twin in twins:
        assert (forecasts(twin, PAIRS[steps:]) == expected).all()


@each_filter
def test_the_state_of_another_budget_is_refused_whole(case):
    model = build(case, PAIRS[:20])
    before = frozen(model)
    with pytest.raises(ValueError, match="saved state"):
        model.restore(build(case, PAIRS[:20], budget=13).state())
    assert frozen(model) == before


@each_filter
def test_goes_on_learning_at_its_budget(case):
    model = build(case, PAIRS)
    raised = [(x, y + 1) for x, y in flows(3000, seed=1)]
    errors = np.abs(forecasts(model, raised) - [y for _, y in raised])
    assert errors[0] > 0.8
    assert errors[-200:].mean() < 0.4


@each_filter
@pytest.mark.parametrize("steps", [0, 30])
def test_bad_input_is_refused_and_changes_nothing(case, steps):
    model, good = build(case, PAIRS[:steps]), PAIRS[0][0]
    before = frozen(model)
    bad = [[1, 2, 3, np.nan], [np.inf, 0, 0, 0], [1e200] * 4, [], [good], 1.0, None, ["a"] * 4, [1, [2]]]
    for x in bad + [[1, 2, 3]] * bool(steps):
        with pytest.raises(ValueError, match=r"^x "):
            model.predict(x)
        with pytest.raises(ValueError, match=r"^x "):
            model.update(x, 1.0)
    for y in (np.nan, -np.inf, 1e200, 10**400, None, "many", [1, 2]):
        with pytest.raises(ValueError, match=r"^y "):
            model.update(good, y)
    assert frozen(model) == before


@each_filter
@pytest.mark.parametrize("value", [-1, np.nan, np.inf, "1"])
def test_a_bad_setting_is_named(case, value):
    for name in CASES[case][2]:
        with pytest.raises(ValueError, match=f"^{name} "):
            build(case, **{name: value})


@each_filter
@given(st.lists(st.tuples(*[st.sampled_from([0, 1e-9, 0.5, 0.5001, 3000, 1e9])] * 3), max_size=40))
def test_repeats_zeros_and_unscaled_values_stay_finite(case, rows):
    assert np.isfinite(forecasts(build(case, budget=5), [(row[:2], row[2]) for row in rows])).all()


@pytest.mark.parametrize("threshold", [1e-5, 0])
def test_aldkrls_stays_accurate_at_the_smallest_thresholds(threshold):
    pairs = flows(3000)
    errors = forecasts(ALDKRLS(500, 0.5, threshold), pairs) - [y for _, y in pairs]
    assert np.median(np.abs(errors[-500:])) < 0.06


@pytest.mark.parametrize("kind", [FBKRLS, KLMS, ALDKRLS])
def test_the_example_in_the_docstring_runs(kind):
    result = doctest.testmod(sys.modules[kind.__module__])
    assert result.attempted
    assert not result.failed
