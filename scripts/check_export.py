"""Checks a model's export: ONNX Runtime must give its probabilities, and timm each member's logits.

python scripts/check_export.py PHOTOGRAPHS... [--model DIR] [--fundus PROGRAM]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import timm
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import load_file

PROBABILITY_TOLERANCE = 0.02
# Relative L2 error, with both sides in 32-bit floats.
LOGIT_TOLERANCE = 1e-3
BATCH = 8

Array = NDArray[np.float32]
Json = dict[str, Any]


def batches(folder: Path, lines: list[Json]) -> list[Array]:
    """The prepared photographs, as N x 3 x H x W in 0 to 1."""
    pixels = np.stack([np.asarray(Image.open(folder / line["file"])) for line in lines])
    images = pixels.transpose(0, 3, 1, 2).astype(np.float32) / np.float32(255)
    return [images[start : start + BATCH] for start in range(0, len(images), BATCH)]


def timm_logits(file: Path, member: Json, views: str, images: list[Array]) -> Array:
    weights = load_file(file)
    network = timm.create_model(member["network"], num_classes=len(weights["fc.bias"])).eval()
    network.load_state_dict(weights)
    mean, deviation = (torch.tensor(member["normalisation"][key]).view(3, 1, 1) for key in ("mean", "deviation"))
    logits = []
    with torch.inference_mode():
        for batch in images:
            plain = (torch.from_numpy(batch) - mean) / deviation
            seen = [plain, plain.flip(3)] if views == "mirrored" else [plain]
            logits.append(torch.stack([network(view) for view in seen]).mean(0).numpy())
    return np.concatenate(logits, dtype=np.float32)


def report(what: str, error: float, tolerance: float) -> bool:
    passed = error <= tolerance
    print(f"{'ok' if passed else 'FAILED':6} {what}: {error:.2g} (limit {tolerance})")
    return passed


def gradable(folder: Path) -> list[Json]:
    index = map(json.loads, (folder / "prepared.jsonl").read_text(encoding="utf-8").splitlines())
    return [line for line in index if line["status"] == "ok"]


def check(folder: Path) -> bool:
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    facts = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    lines = gradable(folder)
    if not lines:
        sys.exit("none of the photographs is gradable")
    images = batches(folder, lines)

    theirs = np.concatenate([session.run(["probabilities"], {"image": batch})[0] for batch in images])
    ours = np.array([[line[f"p_{name}"] for name in facts["classes"]] for line in lines])
    what = f"ONNX Runtime, largest difference in probability over {len(lines)} photographs"
    verdicts = [report(what, float(np.abs(theirs - ours).max()), PROBABILITY_TOLERANCE)]

    lines = gradable(folder / "f32")
    images = batches(folder / "f32", lines)
    for position, member in enumerate(facts["members"]):
        file = folder / f"member-{position + 1}.{member['network']}.safetensors"
        logits = timm_logits(file, member, facts["views"], images)
        gaps = logits - np.array([line["logits"][position] for line in lines])
        error = float(np.linalg.norm(gaps) / np.linalg.norm(logits))
        verdicts.append(report(f"timm, relative error of the logits of {file.stem}", error, LOGIT_TOLERANCE))
    return all(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", nargs="+", help="files, folders or sheets")
    parser.add_argument("--model", help="a model's or a run's folder; the built-in model without it")
    parser.add_argument("--fundus", default="fundus", help="the program")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = ["--model", arguments.model] if arguments.model else []
        export = [arguments.fundus, "export", *model, "--prepare", *arguments.photographs, "--into"]
        subprocess.run([*export, folder, "-o", f"{folder}/model.onnx", "--members", folder], check=True)
        # Probabilities are compared as users get them, in bf16 if the processor has it. Logits are compared in f32,
        # where rounding cannot hide a small mistake.
        subprocess.run([*export, f"{folder}/f32"], check=True, env=os.environ | {"FUNDUS_CPU": "portable"})
        sys.exit(0 if check(Path(folder)) else 1)


if __name__ == "__main__":
    main()
