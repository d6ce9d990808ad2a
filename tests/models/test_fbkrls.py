from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecast.models import fbkrls
from edgecast.models.fbkrls import FBKRLS, FBKRLSBank
from tests.support.textbook import TextbookFBKRLS, flows, forecasts, kernel

VARIANTS = [{}, {"label_step": 0.1}, {"half_life": 20}, {"label_step": 0.3, "half_life": 20}]
each_variant = pytest.mark.parametrize("variant", VARIANTS)


def bank_of(size, **variant):
    return FBKRLSBank(size, 3, 8, 1.5, 0.5, **variant)


def steps(count, size, seed=0):
    """A fifth of the members are inactive, and get what would poison them."""
    random = np.random.default_rng(seed)
    for step in range(count):
        x, y, active = random.normal(size=(size, 3)), random.normal(size=size), random.random(size) > 0.2
        if step % 5 == 0:
            yield x, y, None
        else:
            yield np.where(active[:, None], x, np.nan), np.where(active, y, np.inf), active


def trained(size, count=60, **variant):
    bank = bank_of(size, **variant)
    for step in steps(count, size):
        bank.update(*step)
    return bank


def rows_of(bank, rows):
    return {name: array[rows].tobytes() for name, array in bank.state().items()}


def direct_error(centres, labels, alpha, spare, sigma, regularization):
    """How far the forecasts at the stored inputs are from ridge regression on the stored pairs."""
    centres, labels, alpha = (np.delete(array, spare, 0) for array in (centres, labels, alpha))
    gram = kernel(centres[:, None], centres, sigma)
    return np.abs(gram @ (alpha - np.linalg.solve(gram + regularization * np.eye(len(gram)), labels))).max()


def test_the_bank_matches_kafbox():
    table = np.loadtxt(Path(__file__).with_name("kafbox.csv"), delimiter=",", skiprows=1)
    said = forecasts(FBKRLSBank(1, 4, 30, 0.5, 0.1), zip(table[:, None, :4], table[:, 4:5], strict=True))
    assert np.abs(said[:, 0] - table[:, 5]).max() < 1e-8


@each_variant
def test_each_member_is_a_textbook_filter_of_its_own_pairs(variant):
    bank, books = bank_of(4, **variant), [TextbookFBKRLS(8, 1.5, 0.5, **variant) for _ in range(4)]
    probe = np.random.default_rng(1).normal(size=(4, 3))
    for x, y, active in steps(200, 4):
        expected = [book.predict(point) for book, point in zip(books, probe, strict=True)]
        assert np.abs(bank.predict(probe) - expected).max() < 1e-10
        bank.update(x, y, active)
        for member in range(4) if active is None else np.flatnonzero(active):
            books[member].update(x[member], y[member])


def test_several_inputs_a_member():
    bank, x = trained(4), np.random.default_rng(1).normal(size=(4, 5, 3))
    assert bank.predict(x) == pytest.approx(
        np.transpose([bank.predict(x[:, n]) for n in range(5)]), abs=1e-13
    )


@each_variant
def test_inactive_members_do_not_change(variant):
    bank = bank_of(4, **variant)
    for x, y, active in steps(100, 4):
        idle = [] if active is None else np.flatnonzero(~active)
        before = rows_of(bank, idle)
        bank.update(x, y, active)
        assert rows_of(bank, idle) == before


@given(rows=st.lists(st.integers(0, 6), min_size=1, max_size=9), variant=st.sampled_from(VARIANTS))
def test_rows_carry_on_bit_for_bit_in_a_bank_of_another_size(rows, variant):
    bank, moved = trained(7, 20, **variant), bank_of(len(rows), **variant)
    bank.until_refactor[:] = np.arange(7) + 1
    moved.restore({name: array[rows] for name, array in bank.state().items()})
    for x, y, active in steps(20, 7, seed=1):
        assert np.array_equal(bank.predict(x)[rows], moved.predict(x[rows]), equal_nan=True)
        bank.update(x, y, active)
        moved.update(x[rows], y[rows], None if active is None else active[rows])
    assert rows_of(bank, rows) == rows_of(moved, slice(None))


@each_variant
def test_a_large_bank_steps_in_blocks_to_the_same_state(variant, monkeypatch):
    whole = trained(7, **variant)
    monkeypatch.setattr(fbkrls, "BLOCK_BYTES", 3 * 8 * 9 * 9)
    assert rows_of(trained(7, **variant), slice(None)) == rows_of(whole, slice(None))


def test_the_state_is_contiguous_so_that_a_reshaped_array_is_no_copy():
    assert all(array.flags.c_contiguous for array in trained(3).state().values())


def test_a_bank_may_be_empty():
    assert trained(0).predict(np.empty((0, 3))).shape == (0,)


def test_one_filter_equals_a_direct_solve_after_100_000_steps():
    model = FBKRLS(30, 1.0, 0.01, label_step=0.1)
    for x, y in flows(100_000):
        model.update(x, y)
    assert direct_error(model.centres.T, model.labels, model.alpha, model.spare, 1.0, 0.01) < 1e-8


@pytest.mark.parametrize("regularization", [1e-4, 1e-6])
def test_rounding_errors_at_weak_regularization_are_as_documented(regularization):
    model = FBKRLS(90, 1.0, regularization)
    forecasts(model, flows(3000))
    error = direct_error(model.centres.T, model.labels, model.alpha, model.spare, 1.0, regularization)
    assert error < 1e-14 / regularization**2
    with pytest.raises(ValueError, match="regularization must be a number from 1e-06"):
        FBKRLS(90, 1.0, regularization / 1000)


def test_a_bank_equals_a_direct_solve_after_100_000_steps():
    bank = FBKRLSBank(1, 4, 16, 0.5, 0.01, half_life=150)
    for x, y in flows(100_000):
        bank.update(x[None], np.array([y]))
    assert direct_error(bank.centres[0].T, bank.labels[0], bank.alpha[0], bank.spare[0], 0.5, 0.01) < 1e-8


def test_drift_is_wiped_out_one_member_at_a_time():
    bank, model = trained(3, half_life=1), FBKRLS(8, 1.5, 0.5, half_life=1)
    repaired = []
    for step, (x, y, _) in enumerate(steps(5 * 3200, 3)):
        if step % 5:
            continue
        if step == 100:
            bank.alpha += 0.01
            model.alpha += 0.01
        before = bank.until_refactor.copy()
        bank.update(x, y)
        model.update(x[0], y[0])
        repaired.append((bank.until_refactor > before).sum())
    assert (sum(repaired), max(repaired)) == (3, 1)
    assert direct_error(model.centres.T, model.labels, model.alpha, model.spare, 1.5, 0.5) < 1e-10
    for row in zip(bank.centres.mT, bank.labels, bank.alpha, bank.spare, strict=True):
        assert direct_error(*row, 1.5, 0.5) < 1e-10
