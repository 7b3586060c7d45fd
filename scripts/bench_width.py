"""Times every command on few photographs and on many, to show how time and memory grow.

The photographs are ODIR's, shrunk and turned so that each is new. The model is a tiny one, so that
what is timed is everything but the networks.
"""

import argparse
import csv
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from bench_predict import FUNDUS, measure

SIDE = 160
TINY = ["size=32", "frozen_stages=5", "epochs=1", "growth=[1.0]", "classes=normal,dr", "task=exclusive"]
READERS = 5


def draw(source: Path, folder: Path, count: int) -> None:
    from PIL import Image

    files = sorted(source.rglob("*.jpg"))
    turns = -(-count // len(files))
    for first, file in enumerate(files[:count]):
        with Image.open(file) as picture:
            picture.draft("RGB", (SIDE, SIDE))
            small = picture.resize((SIDE, SIDE))
        for number in range(first, count, len(files)):
            small.rotate(360 * (number // len(files)) / turns).save(folder / f"{number}.jpg")


def write(path: Path, header: list[str], rows: Iterable[list[str]]) -> str:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(chain([header], rows))
    return str(path)


def time_commands(photographs: Path, folder: Path, count: int) -> dict[str, tuple[float, float]]:
    os.environ["FUNDUS_CACHE"] = str(folder / "cache")
    chance = random.Random(0)
    paths = [str(photographs / f"{number}.jpg") for number in range(count)]
    sheet = write(folder / "sheet.csv", ["path", "labels"], [[path, chance.choice(["normal", "dr"])] for path in paths])
    answers = (
        [f"reader {reader}", path, chance.choice(["normal", "dr"])] for reader in range(READERS) for path in paths
    )
    readers = write(folder / "answers.csv", ["reader", "path", "answer"], answers)
    run, results, out = (str(folder / name) for name in ("run", "results.csv", "out"))
    settings = [word for setting in TINY for word in ("--set", setting)]
    predict = ["predict", sheet, "--model", run, "--no-quality-check", "-o", results]
    commands = {
        "data": ["data", sheet],
        "train": ["train", sheet, "--recipe", "quick", *settings, "--out", run],
        "predict": predict,
        "predict --report --heatmaps": [*predict, "--report", f"{out}.html", "--heatmaps", f"{out}-maps"],
        "evaluate --model": ["evaluate", sheet, "--model", run, "--out", f"{out}-1"],
        "evaluate --predictions": ["evaluate", sheet, "--predictions", results, "--out", f"{out}-2"],
        "compare": ["compare", sheet, "--runs", results, "--readers", readers, "--out", f"{out}-3"],
    }
    return {name: measure([FUNDUS, *words], 1) for name, words in commands.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("odir", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[5_000, 50_000])
    parser.add_argument("--draw", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.draw:
        draw(options.odir, options.draw, max(options.counts))
        return
    with tempfile.TemporaryDirectory() as photographs:
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, *sys.argv, "--draw", photographs], check=True)
        print("| photographs | command | seconds | MB |")
        print("| --- | --- | --- | --- |")
        for count in options.counts:
            with tempfile.TemporaryDirectory() as folder:
                for name, (seconds, peak) in time_commands(Path(photographs), Path(folder), count).items():
                    print(f"| {count} | `{name}` | {seconds:.1f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
