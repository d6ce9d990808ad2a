"""The filters as the papers print them, to check and to time the real ones against."""

import numpy as np


def kernel(centres, x, sigma):
    return np.exp(-((centres - x) ** 2).sum(axis=-1) / (2 * sigma**2))


class TextbookFBKRLS:
    """Grows Q by a row and a column, then cuts one out."""

    def __init__(self, budget, sigma, regularization, label_step=0.0, half_life=None):
        self.budget, self.sigma, self.regularization = budget, sigma, regularization
        self.label_step, self.half_life = label_step, half_life
        self.centres = None

    def predict(self, x):
        return 0.0 if self.centres is None else float(kernel(self.centres, x, self.sigma) @ self.alpha)

    def update(self, x, y):
        if self.centres is None:
            self.centres, self.labels, self.ages = np.empty((0, len(x))), np.empty(0), np.empty(0)
            self.inverse = np.empty((0, 0))
        b = kernel(self.centres, x, self.sigma)
        if self.label_step:
            self.labels = self.labels - self.label_step * b * (self.labels - y)
        q = self.inverse @ b
        g = 1 / (1 + self.regularization - b @ q)
        self.inverse = np.block([[self.inverse + g * np.outer(q, q), -g * q[:, None]], [-g * q, g]])
        self.centres, self.labels = np.vstack([self.centres, x]), np.append(self.labels, y)
        if self.half_life:
            self.ages = np.append(self.ages + 1, 0)
        if len(self.labels) > self.budget:
            self._prune()
        self.alpha = self.inverse @ self.labels

    def _prune(self):
        score = np.abs(self.inverse @ self.labels) / np.diag(self.inverse)
        if self.half_life:
            score *= 0.5 ** (self.ages / self.half_life)
        drop = score.argmin()
        keep = np.arange(len(score)) != drop
        f = self.inverse[keep, drop]
        self.inverse = self.inverse[np.ix_(keep, keep)] - np.outer(f, f) / self.inverse[drop, drop]
        self.centres, self.labels = self.centres[keep], self.labels[keep]
        if self.half_life:
            self.ages = self.ages[keep]


class TextbookKLMS:
    """Solves with the Gram matrix afresh at every step."""

    def __init__(self, budget, sigma, step, threshold):
        self.budget, self.sigma, self.step, self.threshold = budget, sigma, step, threshold
        self.centres, self.alpha = [], np.empty(0)

    def predict(self, x):
        return float(kernel(np.array(self.centres), x, self.sigma) @ self.alpha) if self.centres else 0.0

    def stand_in(self, x):
        """a and δ."""
        centres = np.reshape(self.centres, (-1, len(x)))
        b = kernel(centres, x, self.sigma)
        a = np.linalg.solve(kernel(centres[:, None], centres, self.sigma), b)
        return a, 1 - b @ a

    def update(self, x, y):
        weight, room = self.step * (y - self.predict(x)), len(self.centres) < self.budget
        if room and (self.threshold is None or self.stand_in(x)[1] > self.threshold):
            self.centres, self.alpha = [*self.centres, x], np.append(self.alpha, weight)
        elif self.threshold is None:
            self.alpha[np.linalg.norm(self.centres - x, axis=1).argmin()] += weight
        else:
            self.alpha += weight * self.stand_in(x)[0]


class TextbookALDKRLS(TextbookKLMS):
    """No recursion: the least-squares fit of all labels so far on their inputs' stand-ins."""

    def __init__(self, budget, sigma, threshold):
        super().__init__(budget, sigma, None, threshold)
        self.stand_ins, self.labels = np.empty((0, budget)), []

    def update(self, x, y):
        a, distance = self.stand_in(x)
        if distance > self.threshold and len(self.centres) < self.budget:
            a = np.append(0 * a, 1)
            self.centres.append(x)
        self.stand_ins = np.vstack([self.stand_ins, np.pad(a, (0, self.budget - len(a)))])
        self.labels.append(y)
        centres = np.array(self.centres)
        at_centres = np.linalg.lstsq(self.stand_ins[:, : len(a)], self.labels)[0]
        self.alpha = np.linalg.solve(kernel(centres[:, None], centres, self.sigma), at_centres)


def flows(steps, seed=0):
    """Four lags and the next value of a noisy daily wave, on a scale of about 0 to 1."""
    wave = 0.5 + 0.35 * np.sin(np.arange(steps + 4) * 2 * np.pi / 96)
    series = wave + np.random.default_rng(seed).normal(0, 0.05, steps + 4)
    windows = np.lib.stride_tricks.sliding_window_view(series, 5)
    return [(window[:4].copy(), float(window[4])) for window in windows]


def forecasts(model, pairs):
    """What the model says before it learns each pair."""
    said = []
    for x, y in pairs:
        said.append(model.predict(x))
        model.update(x, y)
    return np.array(said)
