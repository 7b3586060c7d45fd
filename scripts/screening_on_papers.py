"""Scores the built-in model on the tasks of the two papers; see docs/papers.md.

The papers' tasks take one class a photograph, and the model gives a probability for each finding.
The rule from one to the other is fitted to the ODIR validation photographs that the model keeps,
and `fundus evaluate` then scores it on the photographs that the model has not seen.
"""

import argparse
import csv
import json
import subprocess
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

CRATE = Path(__file__).parent.parent / "crates/fundus"
FINDINGS = ["dr", "dr_referable", "dr_severe", "glaucoma", "amd", "cataract", "myopia", "hypertension", "other"]
# For each task of the second paper: the finding that scores it, and all that such an eye has.
SEVEN = {
    "cataract": ("cataract", {"cataract"}),
    "myopia": ("myopia", {"myopia"}),
    "dry-amd": ("amd", {"amd"}),
    "severe-dr": ("dr_referable", {"dr", "dr_referable", "dr_severe"}),
    "glaucoma": ("glaucoma", {"glaucoma"}),
    "moderate-dr": ("dr", {"dr", "dr_referable"}),
    "mild-dr": ("dr", {"dr"}),
}
FOUR = ["normal", "dr", "glaucoma", "amd"]

Matrix = NDArray[np.float64]


def logits(probabilities: list[list[float]]) -> Matrix:
    clipped = np.clip(np.array(probabilities, dtype=np.float64), 1e-6, 1 - 1e-6)
    return np.asarray(np.log(clipped / (1 - clipped)))


def read(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def validation() -> tuple[Matrix, list[set[str]]]:
    """Each ODIR photograph's logits and findings. Only ODIR assesses every finding."""
    rows = [row for row in json.loads((CRATE / "builtin/validation.json").read_text()) if None not in row["present"]]
    findings = [{name for name, present in zip(FINDINGS, row["present"], strict=True) if present} for row in rows]
    return logits([row["probabilities"] for row in rows]), findings


def best_cut(posteriors: Matrix, diseased: NDArray[np.bool_]) -> float:
    """Where calibrated posteriors give the best balanced F1: at half of that F1."""
    cut = 0.5
    for _ in range(10):
        sensitivity, false_share = np.mean(posteriors[diseased] >= cut), np.mean(posteriors[~diseased] >= cut)
        cut = float(sensitivity / (1 + sensitivity + false_share))
    return cut


class Scorer:
    def __init__(self, fundus: str, odir: Path, out: Path) -> None:
        self.fundus, self.odir, self.out = fundus, odir, out
        self.run("data", odir, "-o", out / "manifest.csv")
        self.run("evaluate", odir, "--no-quality-check", "--out", out / "all")
        phrases = {Path(row["path"]).name: row["source_label"] for row in read(out / "manifest.csv")}
        rows = [row for row in read(out / "all/predictions.csv") if row["status"] == "ok"]
        self.paths = np.array([row["path"] for row in rows])
        self.phrases = np.array([phrases[Path(path).name] for path in self.paths])
        self.logits = logits([[float(row[f"p_{name}"]) for name in FINDINGS] for row in rows])

    def run(self, *arguments: str | Path) -> None:
        subprocess.run([self.fundus, *arguments], check=True, stdout=subprocess.DEVNULL)

    def score(self, name: str, classes: list[str], chosen: Any, posteriors: Matrix, answers: Any) -> Any:  # noqa: ANN401
        with (self.out / f"{name}.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["path", "prediction", *(f"p_{label}" for label in classes)])
            for row in np.flatnonzero(chosen):
                writer.writerow([self.paths[row], classes[int(answers[row])], *posteriors[row].round(6)])
        self.run("evaluate", self.odir, "--predictions", self.out / f"{name}.csv", "--out", self.out / name)
        return json.loads((self.out / name / "metrics.json").read_text())


def shown(figure: dict[str, float]) -> str:
    return "{:.1f} ({:.1f} to {:.1f})".format(*(100 * figure[part] for part in ("value", "low", "high")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("odir", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--fundus", default="fundus")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    scorer, (known, findings) = Scorer(options.fundus, options.odir, options.out), validation()
    tasks = tomllib.loads((CRATE / "studies/seven-diseases.toml").read_text())["task"]

    for name, (finding, signs) in SEVEN.items():
        column, classes = [FINDINGS.index(finding)], tasks[name]["classes"]
        fitting = np.array([each in (set(), signs) for each in findings])
        inputs, diseased = known[fitting][:, column], np.array([bool(each) for each in findings])[fitting]
        rule = LogisticRegression(class_weight="balanced").fit(inputs, diseased)
        cut = best_cut(rule.predict_proba(inputs)[:, 1], diseased)
        posteriors, chosen = (
            rule.predict_proba(scorer.logits[:, column]),
            np.isin(scorer.phrases, tasks[name]["phrases"]),
        )
        figures = scorer.score(name, classes, chosen, posteriors, posteriors[:, 1] >= cut)["classes"][classes[1]]
        print(name, *(f"{key} {shown(figures[key])}" for key in ("balanced_f1", "f1", "auroc")), sep="; ")

    among_four = [each & set(FOUR) if each else {"normal"} for each in findings]
    labels = [FOUR.index(min(each)) for each in among_four if len(each) == 1]
    inputs = known[[len(each) == 1 for each in among_four]]
    posteriors = (
        LogisticRegression(class_weight="balanced", max_iter=1000).fit(inputs, labels).predict_proba(scorer.logits)
    )
    figures = scorer.score("four-classes", FOUR, np.ones(len(posteriors)), posteriors, posteriors.argmax(axis=1))
    print("four classes; balanced_accuracy", shown(figures["balanced_accuracy"]))


if __name__ == "__main__":
    main()
