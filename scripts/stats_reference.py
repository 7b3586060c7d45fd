"""Writes the values that fundus-stats is tested against, from scikit-learn and SciPy.

Usage: python scripts/stats_reference.py
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special, stats
from sklearn import calibration, metrics

Array = NDArray[Any]
Reference = dict[str, Any]

OUTPUT = Path(__file__).parent.parent / "crates/fundus-stats/tests/reference.json"
RANDOM = np.random.default_rng(7)


def defined(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def answers(classes: int, occurring: int, answered: int) -> Reference:
    """Answers that are mostly right. The last classes may never occur, or never be given."""
    actual = RANDOM.integers(occurring, size=60)
    guess = RANDOM.integers(answered, size=60)
    predicted = np.where((RANDOM.random(60) < 0.6) & (actual < answered), actual, guess)
    labels = list(range(classes))
    options = {"labels": labels, "zero_division": np.nan}
    ppv, sensitivity, f1, _ = metrics.precision_recall_fscore_support(actual, predicted, **options)
    tables = metrics.multilabel_confusion_matrix(actual, predicted, labels=labels)
    balanced = np.where(actual == 0, 1 / np.sum(actual == 0), 1 / np.sum(actual != 0))
    return {
        "classes": classes,
        "actual": actual.tolist(),
        "predicted": predicted.tolist(),
        "matrix": metrics.confusion_matrix(actual, predicted, labels=labels).tolist(),
        "accuracy": metrics.accuracy_score(actual, predicted),
        "balanced_accuracy": metrics.recall_score(actual, predicted, average="macro", **options),
        "macro_f1": metrics.f1_score(actual, predicted, average="macro", **options),
        "macro_ppv": metrics.precision_score(actual, predicted, average="macro", **options),
        "balanced_f1": metrics.f1_score(actual == 0, predicted == 0, sample_weight=balanced),
        "ppv": [defined(value) for value in ppv],
        "sensitivity": [defined(value) for value in sensitivity],
        "f1": [defined(value) for value in f1],
        "specificity": [table[0, 0] / table[0].sum() for table in tables],
        "kappas": [
            metrics.cohen_kappa_score(actual, predicted, labels=labels, weights=weights)
            for weights in (None, "linear", "quadratic")
        ],
    }


def scores(decimals: int) -> Reference:
    """Two eyes a patient, alike in label and score. Few decimals make many ties."""
    positive = np.repeat(RANDOM.random(80) < 0.35, 2)
    logit = 1.5 * positive - 1 + np.repeat(RANDOM.normal(size=80), 2) + RANDOM.normal(0, 0.3, 160)
    # Kept off the edges of the bins, where the last bit of an edge would decide.
    score = special.expit(logit).round(decimals) * 0.99 + 0.0037
    observed, probability = calibration.calibration_curve(positive, score, n_bins=10)
    sizes = np.histogram(score, bins=10, range=(0, 1))[0]

    def auroc_of(patients: Array) -> float:
        eyes = np.concatenate([2 * patients, 2 * patients + 1])
        return float(metrics.roc_auc_score(positive[eyes], score[eyes]))

    interval = stats.bootstrap(
        (np.arange(80),), auroc_of, method="percentile", n_resamples=4000, rng=RANDOM
    ).confidence_interval
    return {
        "score": score.tolist(),
        "positive": positive.tolist(),
        "auroc": metrics.roc_auc_score(positive, score),
        "auroc_interval": list(interval),
        "average_precision": metrics.average_precision_score(positive, score),
        "brier": metrics.brier_score_loss(positive, score),
        "calibration_error": np.average(abs(observed - probability), weights=sizes[sizes > 0]),
        "observed": observed.tolist(),
        "probability": probability.tolist(),
    }


def samples(first: int, second: int, shift: float) -> Reference:
    one = RANDOM.normal(0.7 + shift, 0.02, first).round(4)
    other = RANDOM.normal(0.7, 0.06, second).round(4)
    test = stats.ttest_ind(one, other, equal_var=False)
    return {
        "first": one.tolist(),
        "second": other.tolist(),
        "test": [test.statistic, test.df, test.pvalue, *test.confidence_interval()],
        "summary": [other.mean(), other.std(ddof=1)],
        "quartiles": np.percentile(other, [0, 25, 50, 75, 100]).tolist(),
    }


def platt(cases: int, positives: int) -> Reference:
    positive = np.arange(cases) < positives
    logit = (5 * positive - 1 + RANDOM.normal(0, 3, cases)).round(3)

    def loss(fit: Array) -> float:
        probability = special.expit(fit[0] * logit + fit[1])
        prior = stats.norm.logpdf(fit, [1, 0], [0.5, 2]).sum()
        return float(metrics.log_loss(positive, probability, normalize=False) - prior)

    best = optimize.minimize(loss, [1, 0], method="Nelder-Mead", tol=1e-10)
    return {"logit": logit.tolist(), "positive": positive.tolist(), "fit": best.x.tolist()}


def temperature(cases: int) -> Reference:
    actual = np.arange(cases) % 3
    logits = (4 * np.eye(3)[actual] + RANDOM.normal(0, 4, (cases, 3))).round(3)

    def loss(slope: float) -> float:
        likelihood = special.log_softmax(slope * logits, axis=1)[np.arange(cases), actual].sum()
        return float(-likelihood - stats.norm.logpdf(slope, 1, 0.5))

    best = optimize.minimize_scalar(loss, bounds=(0.02, 20), options={"xatol": 1e-10})
    return {"logits": logits.tolist(), "actual": actual.tolist(), "temperature": 1 / best.x}


def readers(first: int, second: int) -> Reference:
    """Obuchowski-Rockette the long way: every patient really left out, and every covariance."""
    patient = np.arange(60) // 2
    positive = RANDOM.random(60) < 0.4
    group = np.arange(first + second) >= first
    difficulty = RANDOM.normal(size=(2, 60))[group.astype(int)]
    ratings = (1.5 * positive + difficulty + RANDOM.normal(0, 0.7, difficulty.shape)).round()

    def figures(kept: Array) -> Array:
        return np.array([metrics.roc_auc_score(positive[kept], row[kept]) for row in ratings])

    values = figures(patient >= 0)
    covariance = np.cov([figures(patient != out) for out in range(30)], rowvar=False) * 29 * 29 / 30
    from_cases = -2 * covariance[np.ix_(group, ~group)].mean()
    from_readers = []
    for members in (~group, group):
        within, count = covariance[np.ix_(members, members)], members.sum()
        from_cases += within[~np.eye(count, dtype=bool)].mean() if count > 1 else within[0, 0]
        if count > 1:
            from_readers.append((values[members].var(ddof=1) / count, count - 1))
    variance = max(from_cases, 0) + sum(part for part, _ in from_readers)
    df = variance**2 / sum(part**2 / freedom for part, freedom in from_readers)
    difference, error = values[~group].mean() - values[group].mean(), np.sqrt(variance)
    p = 2 * stats.t.sf(abs(difference / error), df)
    return {
        "positive": positive.tolist(),
        "first": ratings[~group].tolist(),
        "second": ratings[group].tolist(),
        "test": [difference / error, df, p, *stats.t.interval(0.95, df, difference, error)],
    }


def main() -> None:
    reference = {
        "answers": [answers(2, 2, 2), answers(5, 5, 5), answers(5, 4, 3), answers(4, 3, 4)],
        "scores": [scores(1), scores(3)],
        "samples": [samples(5, 7, 0.06), samples(2, 2, 0), samples(30, 12, -0.2)],
        "platt": [platt(120, 40), platt(60, 1), platt(3, 1)],
        "temperature": [temperature(60), temperature(3)],
        "readers": [readers(3, 5), readers(1, 4)],
        "exact_bounds": [list(stats.binomtest(right, 12).proportion_ci()) for right in (0, 12)],
    }
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in reference.items())
    OUTPUT.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
