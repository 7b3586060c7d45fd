"""Times the way to the validation AUROC that ten plain epochs of PyTorch reach, on ODIR.

Both sides start from the JPEGs and from the same ImageNet weights, and have the same patients.
Ours is the `quick` recipe at the same size, run afresh with more epochs until one run scores as
well. Each is timed as a process with an empty cache, up to its score. PyTorch's imports and its
validation are not counted.
"""

import argparse
import csv
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from bench_predict import FUNDUS
from bench_training import HAS_BF16, TUNED_ALLOCATOR

FINDINGS = ["dr", "glaucoma", "amd", "cataract", "myopia", "hypertension", "other"]
SIZE, BATCH, EPOCHS = 224, 32, 10
OUR_EPOCHS = (4, 6, 8)


def read(manifest: Path) -> list[dict[str, str]]:
    with manifest.open(newline="") as file:
        return list(csv.DictReader(file))


def run_pytorch(manifest: Path) -> None:
    """Prints the seconds that training took, and the mean validation AUROC."""
    import timm
    import torch
    from PIL import Image
    from sklearn.metrics import roc_auc_score
    from torch.nn import functional

    def load(side: str) -> tuple[torch.Tensor, torch.Tensor]:
        rows = [row for row in read(manifest) if row["split"] == side]
        with ThreadPoolExecutor() as pool:
            pixels = pool.map(lambda row: np.asarray(Image.open(row["path"]).resize((SIZE, SIZE))), rows)
        labels = [{label.split("/")[0] for label in row["labels"].split(";")} for row in rows]
        targets = [[float(finding in each) for finding in FINDINGS] for each in labels]
        return torch.from_numpy(np.stack(list(pixels))).permute(0, 3, 1, 2), torch.tensor(targets)

    def augment(pictures: torch.Tensor) -> torch.Tensor:
        angle, zoom, flip, light = torch.rand(4, len(pictures)) * 2 - 1
        cosine, sine = (turn(angle * 0.35) / (1.05 + 0.1 * zoom) for turn in (torch.cos, torch.sin))
        warp = torch.stack([cosine * flip.sign(), -sine, 0 * sine, sine * flip.sign(), cosine, 0 * sine], 1)
        grid = functional.affine_grid(warp.view(-1, 2, 3), list(pictures.shape), align_corners=False)
        return functional.grid_sample(pictures, grid, align_corners=False) * (1 + 0.2 * light.view(-1, 1, 1, 1))

    def logits(pictures: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=HAS_BF16):
            return model(((pictures / 255 - mean) / deviation).contiguous(memory_format=torch.channels_last)).float()

    torch.manual_seed(0)
    model = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=len(FINDINGS))
    model.to(memory_format=torch.channels_last)
    mean, deviation = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    start = time.perf_counter()
    pixels, targets = load("train")
    steps = len(pixels) // BATCH
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-4, EPOCHS * steps, pct_start=0.1, cycle_momentum=False)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(pixels))[: steps * BATCH].split(BATCH):
            optimiser.zero_grad()
            loss = functional.binary_cross_entropy_with_logits(logits(augment(pixels[batch].float())), targets[batch])
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()
    seconds = time.perf_counter() - start
    model.eval()
    pixels, targets = load("validation")
    with torch.inference_mode():
        print(seconds, roc_auc_score(targets, torch.cat([logits(batch.float()) for batch in pixels.split(BATCH)])))


def run_fundus(manifest: Path, epochs: int) -> tuple[float, float]:
    """The seconds up to the last epoch's validation AUROC, and that AUROC."""
    folder = manifest.with_name(f"epochs-{epochs}")
    command = [FUNDUS, "train", str(manifest), "--recipe", "quick", "--out", str(folder / "run")]
    for setting in (f"size={SIZE}", f"classes={','.join(FINDINGS)}", f"epochs={epochs}", "log.validate_epochs=99"):
        command += ["--set", setting]
    environment = os.environ | {"FUNDUS_CACHE": str(folder / "cache")}
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr or []:
            if found := re.search(r"epoch .* AUROC ([\d.]+)", line):
                process.kill()
                return time.perf_counter() - start, float(found[1])
    sys.exit(f"{command} gave no AUROC")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("odir", type=Path)
    parser.add_argument("--every", type=int, default=1, help="train on only one photograph in so many")
    parser.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        run_pytorch(options.odir)
        return
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, "manifest.csv")
        subprocess.run([FUNDUS, "data", options.odir.resolve(), "-o", manifest], check=True, capture_output=True)
        rows = read(manifest)
        training = [row for row in rows if row["split"] == "train"][:: options.every]
        with manifest.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0].keys())
            writer.writeheader()
            writer.writerows(training + [row for row in rows if row["split"] == "validation"])
        peer = [sys.executable, __file__, str(manifest), "--peer"]
        theirs, target = map(float, subprocess.check_output(peer, env=os.environ | TUNED_ALLOCATOR).split())
        print("| training photographs | our epochs | fundus | PyTorch | faster |")
        print("| --- | --- | --- | --- | --- |")
        for epochs in OUR_EPOCHS:
            ours, reached = run_fundus(manifest, epochs)
            sides = f"{reached:.3f} in {ours:.0f} s | {target:.3f} in {theirs:.0f} s"
            ratio = f"{theirs / ours:.2f}" if reached >= target else "not reached"
            print(f"| {len(training)} | {epochs} | {sides} | {ratio} |", flush=True)
            if reached >= target:
                break


if __name__ == "__main__":
    main()
