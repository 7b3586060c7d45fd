"""Times `fundus predict` beside Python programs with the same ensemble, as whole processes.

python scripts/bench_predict.py CAMERA_FOLDER [--model DIR]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

SCRIPTS = Path(__file__).parent
FUNDUS = str(SCRIPTS.parent / "target/release/fundus")
# The job, its photographs, the peer, and the runs of each side.
JOBS = [
    ("folder", 240, "Pillow with `draft`, and OpenVINO (bf16 if there is any)", "openvino", 1),
    ("folder", 120, "Pillow and default PyTorch", "pytorch", 1),
    ("start to first answer", 1, "Pillow with `draft`, and ONNX Runtime", "onnxruntime", 5),
]
READ_METADATA = """
import json, sys, onnx
print(json.dumps({entry.key: json.loads(entry.value) for entry in onnx.load(sys.argv[1]).metadata_props}))
"""


def measure(command: list[str], runs: int) -> tuple[float, float]:
    """The median seconds, and the peak memory in MB."""
    seconds, peaks = [], []
    for _ in range(runs):
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds.append(time.perf_counter() - start)
        peaks.append(usage.ru_maxrss / 1024)
        if status != 0:
            sys.exit(f"{command} failed")
    return statistics.median(seconds), max(peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camera", type=Path, help="a folder of JPEGs as a camera saved them")
    parser.add_argument("--model", help="the built-in model without it")
    options = parser.parse_args()
    model = ["--model", options.model] if options.model else []
    with tempfile.TemporaryDirectory() as export:
        subprocess.run([FUNDUS, "export", *model, "-o", f"{export}/model.onnx", "--members", export], check=True)
        # In a process of its own, since a child's peak memory starts from its parent's.
        facts = subprocess.check_output([sys.executable, "-c", READ_METADATA, f"{export}/model.onnx"])
        Path(export, "facts.json").write_bytes(facts)
        print("| job | photographs | beside | fundus | peer | faster | less memory |")
        print("| --- | --- | --- | --- | --- | --- | --- |")
        for job, count, description, peer, runs in JOBS:
            folder = Path(export, peer)
            folder.mkdir()
            for number, file in enumerate(islice(cycle(sorted(options.camera.iterdir())), count)):
                (folder / f"{number}{file.suffix}").symlink_to(file.resolve())
            theirs = measure([sys.executable, str(SCRIPTS / "peer_predict.py"), peer, export, str(folder)], runs)
            ours = measure([FUNDUS, "predict", *model, str(folder), "--format", "csv"], runs)
            sides = " | ".join(f"{seconds:.2f} s, {peak:.0f} MB" for seconds, peak in (ours, theirs))
            ratios = f"{theirs[0] / ours[0]:.2f} | {theirs[1] / ours[1]:.2f}"
            print(f"| {job} | {count} | {description} | {sides} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
