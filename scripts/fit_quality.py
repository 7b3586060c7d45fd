"""Fits the three quality rules of fundus-image, and cross-validates them by patient.

    cargo build -p fundus-image --examples
    python scripts/fit_quality.py ../shared/data SPLIT SCENES WORK

SPLIT is the split.csv of the built-in model's run; nothing is fitted to its test patients.
SCENES is a folder of everyday photographs; the shipped rules used scikit-image's `data` folder.
WORK keeps the made-up pictures and the measures; empty it after changing either.
"""

import argparse
import csv
import subprocess
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import quality_pictures as made
from quality_pictures import Array
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "target/debug/examples"
RULES = ROOT / "crates/fundus-image/src/quality"
FOLDS = 5
SCENES = "astronaut brick camera chelsea coffee coins grass gravel hubble ihc logo motorcycle_left page rocket"


# ODIR photographs that show neither disc nor macula, whatever their keywords. Model-labelled.
PERIPHERAL = (
    "688_left 1319_right 2335_right 2384_right 2437_left 2710_left 2710_right 2995_left 3003_left 3003_right "
    "3116_right 3208_right 3275_right 3430_right 3436_right 4486_right"
)
# ln(22 + 12): the first measure of a field whose median luma is 22 of 255.
DARKEST = 3.5264


@dataclass
class Picture:
    path: Path
    group: str
    patient: str


@dataclass
class Task:
    name: str
    # The weight of each group that the rule should pass, and of each that it should refuse.
    passed: dict[str, float]
    refused: dict[str, float]
    penalty: float
    # The threshold is set so that this share of these groups is refused when held out.
    share_refused: float
    reference: list[str]


EYES = ["ODIR normal", "EyeQ good", "IDRiD", "Drishti", "ODIR myopia", "ODIR severe DR", "ODIR other"]
HAZY = ["ODIR cataract", "ODIR quality keyword", "EyeQ usable", "EyeQ reject", "EyePACS ungraded", "drawn blurred"]
CLEAR = dict.fromkeys([*EYES, "other camera"], 1.0) | {"EyeQ good": 3.0, "ODIR myopia": 2.0, "drawn clear": 2.0}
NARROW = {"narrow disc": 1.0, "narrow macula": 1.0}
TASKS = [
    Task(
        "foreign",
        passed=CLEAR
        | NARROW
        | dict.fromkeys([*HAZY, "ODIR periphery", "spoilt", "narrow periphery"], 1.0)
        | {"ODIR myopia": 5.0},
        refused=dict.fromkeys([make.__name__ for make in made.OBJECTS] + ["scene"], 1.0),
        penalty=0.1,
        share_refused=0.0005,
        reference=EYES + HAZY,
    ),
    Task(
        "poor",
        passed=CLEAR | {"ODIR other": 0.3, "narrow disc": 0.3},
        refused={"EyeQ reject": 6.0, "spoilt": 0.5, "drawn blurred": 1.0},
        penalty=0.3,
        share_refused=0.024,
        reference=["ODIR normal"],
    ),
    Task(
        "peripheral",
        passed=CLEAR | NARROW | {"ODIR cataract": 1.0},
        refused={"narrow periphery": 1.0, "ODIR periphery": 10.0},
        penalty=0.5,
        share_refused=0.001,
        reference=["ODIR normal"],
    ),
]


def odir_group(keywords: str) -> str:
    groups = {
        "cataract": ["cataract"],
        "quality keyword": ["lens dust", "low image quality", "media opacity"],
        "myopia": ["myopi"],
        "severe DR": ["severe", "proliferative diabetic"],
        "normal": ["normal fundus"],
    }
    return "ODIR " + next((name for name, words in groups.items() if any(word in keywords for word in words)), "other")


def photographs(data: Path) -> list[Picture]:
    found = []
    with (data / "odir/full_df.csv").open(encoding="utf-8") as sheet:
        for row in csv.DictReader(sheet):
            keywords = row["Left-Diagnostic Keywords" if "left" in row["filename"] else "Right-Diagnostic Keywords"]
            found.append(Picture(data / "odir/preprocessed_images" / row["filename"], odir_group(keywords), row["ID"]))
    with (data / "eyepacs/quality.csv").open(encoding="utf-8") as sheet:
        names = ["EyeQ good", "EyeQ usable", "EyeQ reject"]
        grades = {row["image"]: names[int(float(row["eyeq_quality"]))] for row in csv.DictReader(sheet)}
    for path in sorted(data.glob("eyepacs/train/*")):
        found.append(Picture(path, grades.get(path.stem, "EyePACS ungraded"), "eyepacs" + path.stem.split("_")[0]))
    for group in ["IDRiD", "Drishti"]:
        found += [
            Picture(path, group, path.parent.name + path.stem) for path in sorted((data / group.lower()).rglob("*.jpg"))
        ]
    return [picture for picture in found if picture.path.exists()]


def make_pictures(real: list[Picture], scenes: Path, folder: Path) -> None:
    """Writes files named GROUP-PATIENT-NUMBER, so that each stays in its source's fold."""
    random = np.random.default_rng(0)
    folder.mkdir(parents=True)
    subprocess.run([EXAMPLES / "draw", folder], check=True)
    good = [picture for picture in real if picture.group in ("ODIR normal", "EyeQ good")]
    everyday = [path for name in SCENES.split() for path in scenes.glob(f"{name}*")]
    for number in range(400):
        source = good[random.integers(len(good))]
        for group, change in [("other camera", made.other_camera), ("spoilt", made.spoilt)] * 2:
            source = good[random.integers(len(good))]
            name = f"{group}-{source.patient}-{random.integers(10**9)}"
            made.save(change(made.load(source.path), random), folder / name, random)
        for part in ["disc", "macula", "periphery"]:
            if (view := made.narrow_view(source.path, random, part)) is not None:
                made.save(view, folder / f"narrow {part}-{source.patient}-{number}", random)
        for make in made.OBJECTS:
            made.save(made.mounted(make(random), random), folder / f"{make.__name__}-{number}", random)
        path = everyday[number % len(everyday)]
        made.save(made.mounted(made.scene(path, random), random), folder / f"scene-{path.stem}-{number}", random)


def measure(pictures: list[Picture], cache: Path) -> Array:
    if not cache.exists():
        paths = "".join(f"{picture.path}\n" for picture in pictures)
        cache.write_bytes(subprocess.check_output([EXAMPLES / "measure"], input=paths.encode()))
    return np.loadtxt(cache, np.float32)


def fit(task: Task, measures: Array, groups: Array) -> Array:
    """A row a hidden unit: its vote, its bias, and its weights on the measures as they come."""
    weights = np.array([(task.passed | task.refused).get(group, 0.0) for group in groups])
    used = weights > 0
    mean, spread = measures[used].mean(0), measures[used].std(0)
    network = MLPClassifier((16,), alpha=task.penalty, learning_rate_init=0.005, max_iter=40, random_state=0)
    network.fit((measures[used] - mean) / spread, np.isin(groups[used], list(task.refused)), weights[used])
    hidden = network.coefs_[0] / spread[:, None]
    units = np.column_stack([network.coefs_[1], network.intercepts_[0] - mean @ hidden, hidden.T])
    if task.name == "poor":
        # ODIR gives diagnoses to some that are almost black, so this limit is set, not learnt.
        units = np.vstack([units, np.pad([100, DARKEST, -1], (0, len(mean) - 1))])
    return np.asarray(units.round(4))


def score(units: Array, measures: Array) -> Array:
    return np.asarray((units[:, 1] + measures @ units[:, 2:].T).clip(0) @ units[:, 0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ["data", "split", "scenes", "work"]:
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)

    pictures, folder = photographs(arguments.data), arguments.work / "pictures"
    if not folder.exists():
        make_pictures(pictures, arguments.scenes, folder)
    pictures += [Picture(path, *path.name.split("-")[:2]) for path in sorted(folder.iterdir())]
    measures = measure(pictures, arguments.work / "measures.txt")
    published = np.array([picture.group for picture in pictures])
    peripheral = np.isin([picture.path.name for picture in pictures], [f"{name}.jpg" for name in PERIPHERAL.split()])
    groups = np.where(peripheral, "ODIR periphery", published)
    folds = np.array([zlib.crc32(picture.patient.encode()) % FOLDS for picture in pictures])

    with arguments.split.open(encoding="utf-8-sig") as sheet:
        rows = [row for row in csv.DictReader(sheet) if row["split"] == "test"]
    tested = {(arguments.split.parent / row["path"]).resolve() for row in rows}
    test_patients = {picture.patient for picture in pictures if picture.path.resolve() in tested}
    usable = np.array([picture.patient not in test_patients for picture in pictures])

    refused = np.zeros((len(TASKS), len(pictures)), bool)
    for task, verdicts in zip(TASKS, refused, strict=True):
        scores = np.zeros(len(pictures))
        for held_out in (folds == fold for fold in range(FOLDS)):
            fitted = usable & ~held_out
            scores[held_out] = score(fit(task, measures[fitted], groups[fitted]), measures[held_out])
        threshold = np.quantile(scores[usable & np.isin(groups, task.reference)], 1 - task.share_refused)
        verdicts[:] = scores > threshold
        header = f"# Written by scripts/fit_quality.py.\n{threshold:.4f}"
        units = fit(task, measures[usable], groups[usable])
        np.savetxt(RULES / f"{task.name}.txt", units, "%.4f", header=header, comments="")

    print(f"{'refused, cross-validated':24} {'count':>6}", *(f"{task.name:>10}" for task in TASKS), f"{'any':>10}")
    for group in sorted(set(groups)):
        verdicts = refused[:, (groups == group) | (published == group)]
        shares = [*verdicts.mean(1), verdicts.any(0).mean()]
        print(f"{group:24} {verdicts.shape[1]:6}", *(f"{share:10.1%}" for share in shares))


if __name__ == "__main__":
    main()
