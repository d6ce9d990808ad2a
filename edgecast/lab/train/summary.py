"""What `edgecast train` prints."""

from dataclasses import astuple
from pathlib import Path
from textwrap import fill

from edgecast.engine.metrics import skill
from edgecast.formats.forecasts_csv import stamp
from edgecast.lab.train.trial import Trial
from edgecast.text import number
from edgecast.text.table import table

INFLUENCE_COLUMNS = 3


def summary(trial: Trial, path: Path) -> str:
    parts = [_influence(trial), _comparison(trial), _verdict(trial, path)]
    if len(trial.candidates) > 1:
        parts.insert(0, _search(trial))
    return "\n\n".join(parts)


def _search(trial: Trial) -> str:
    fits = sorted(trial.candidates, key=lambda fit: fit.error)
    rows = [
        [*(f"{setting:g}" for setting in astuple(fit.boosting)), f"{fit.error / fits[0].error:.4f}"]
        for fit in fits
    ]
    heads = "trees", "learning rate", "leaves", "error / best"
    return "\n".join(["Search, best first", *table(heads, rows, left=())])


def _influence(trial: Trial) -> str:
    ranked = sorted(trial.fit.influence.items(), key=lambda item: -item[1])
    cells = [f"{share:5.1%} {name:<20}" for name, share in ranked if share]
    height = -(-len(cells) // INFLUENCE_COLUMNS)
    lines = ("".join(cells[row::height]).rstrip() for row in range(height))
    unused = ", ".join(name for name, share in ranked if not share)
    rest = [fill(f"Not used: {unused}", 81)] if unused else []
    return "\n".join(["Influence of each input, as its share of the trees' gain", *lines, *rest])


def _comparison(trial: Trial) -> str:
    rows = [
        (
            row.quantity,
            str(row.horizon),
            f"{row.points:,}",
            f"{row.shipped:.3f}",
            f"{row.trained:.3f}",
            number(skill(row.trained, row.shipped), "+.1%"),
        )
        for row in trial.comparisons
    ]
    title = f"The whole engine after {stamp(trial.tried_from)}, on readings that the fit had not seen"
    heads = "quantity", "horizon", "points", "shipped MAE", "new MAE", "gain"
    return "\n".join([title, *table(heads, rows)])


def _verdict(trial: Trial, path: Path) -> str:
    boosting = trial.fit.boosting
    written = (
        f"Wrote {path}, refitted to all readings: trees {boosting.trees}, leaves {boosting.leaves}, "
        f"learning rate {boosting.learning_rate:g}."
    )
    if trial.is_better:
        advice = "is better than the shipped one. Name it as `model` in the unit's config and reload."
    else:
        advice = "is no better than the shipped one. Keep the shipped model."
    return f"{written}\nGain: {trial.gain:+.1%}. The new model {advice}"
