"""What `edgecast train` prints."""

from dataclasses import astuple
from pathlib import Path
from textwrap import fill

from edgecast.engine.metrics import skill
from edgecast.lab.train.holdout import TrainingResult
from edgecast.text import number, utc_stamp
from edgecast.text.table import table

INFLUENCE_COLUMNS = 3


def summary(result: TrainingResult, path: Path) -> str:
    parts = [_influence(result), _holdout_scores(result), _conclusion(result, path)]
    if len(result.candidates) > 1:
        parts.insert(0, _search(result))
    return "\n\n".join(parts)


def _search(result: TrainingResult) -> str:
    fits = sorted(result.candidates, key=lambda fit: fit.error)
    rows = [
        [*(f"{setting:g}" for setting in astuple(fit.boosting)), f"{fit.error / fits[0].error:.4f}"]
        for fit in fits
    ]
    heads = "trees", "learning rate", "leaves", "error / best"
    return "\n".join(["Search, best first", *table(heads, rows, left=())])


def _influence(result: TrainingResult) -> str:
    ranked = sorted(result.fit.influence.items(), key=lambda item: -item[1])
    cells = [f"{share:5.1%} {name:<20}" for name, share in ranked if share]
    height = -(-len(cells) // INFLUENCE_COLUMNS)
    lines = ("".join(cells[row::height]).rstrip() for row in range(height))
    unused = ", ".join(name for name, share in ranked if not share)
    rest = [fill(f"Not used: {unused}", 81)] if unused else []
    return "\n".join(["Influence of each input, as its share of the trees' gain", *lines, *rest])


def _holdout_scores(result: TrainingResult) -> str:
    rows = [
        (
            row.quantity,
            str(row.horizon),
            f"{row.points:,}",
            f"{row.shipped:.3f}",
            f"{row.trained:.3f}",
            number(skill(row.trained, row.shipped), "+.1%"),
        )
        for row in result.scores
    ]
    title = f"The whole engine after {utc_stamp(result.holdout_from)}, on readings that the fit had not seen"
    heads = "quantity", "horizon", "points", "shipped MAE", "new MAE", "gain"
    return "\n".join([title, *table(heads, rows)])


def _conclusion(result: TrainingResult, path: Path) -> str:
    boosting = result.fit.boosting
    written = (
        f"Wrote {path}, refitted to all readings: trees {boosting.trees}, leaves {boosting.leaves}, "
        f"learning rate {boosting.learning_rate:g}."
    )
    if result.is_better:
        advice = "is better than the shipped one. Name it as `model` in the unit's config and reload."
    else:
        advice = "is no better than the shipped one. Keep the shipped model."
    return f"{written}\nGain: {result.gain:+.1%}. The new model {advice}"
