"""Times training steps beside PyTorch, in turns, on the same cores.

Each side runs in a fresh process and is scored by its median step. Ours includes augmentation;
PyTorch gets ready tensors, a tuned allocator, and the best of its modes.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ENGINE = Path(__file__).parent.parent / "target/release/examples/training_speed"
CLASSES = 4
WARM_UP = 3
# Without these, glibc hands each large tensor back to the system and faults it in again.
TUNED_ALLOCATOR = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**34),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
HELD_TO_AVX2 = {"FUNDUS_CPU": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}


@dataclass(frozen=True)
class Job:
    network: str
    size: int
    batch: int
    steps: int
    avx2: bool = False


JOBS = [
    Job("resnet18", 224, 8, 20),
    Job("inception_v3", 299, 8, 6),
    Job("resnet18", 224, 32, 6),
    Job("resnet18", 448, 8, 6),
    Job("resnet18", 448, 32, 3),
    Job("inception_v3", 299, 32, 3),
    Job("resnet18", 224, 8, 6, avx2=True),
    Job("resnet18", 448, 8, 3, avx2=True),
    Job("inception_v3", 299, 8, 3, avx2=True),
]


def run_pytorch(mode: str, network: str, size: int, batch: int, steps: int) -> None:
    import timm
    import torch

    layout = torch.contiguous_format if mode == "default" else torch.channels_last
    model = timm.create_model(network, num_classes=CLASSES).to(memory_format=layout)
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-4, fused=mode != "default")
    forward = torch.compile(model) if "compiled" in mode else model
    pictures = torch.randn(batch, 3, size, size).contiguous(memory_format=layout)
    targets = torch.arange(batch) % CLASSES
    for _ in range(steps):
        start = time.perf_counter()
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled="bf16" in mode):
            loss = torch.nn.functional.cross_entropy(forward(pictures), targets)
        torch.autograd.backward(loss)
        optimiser.step()
        print(time.perf_counter() - start)


def rate(command: list[str], job: Job) -> float:
    """Images a second."""
    arguments = [job.network, str(job.size), str(job.batch), str(WARM_UP + job.steps)]
    environment = os.environ | TUNED_ALLOCATOR | (HELD_TO_AVX2 if job.avx2 else {})
    seconds = subprocess.run(command + arguments, env=environment, check=True, stdout=subprocess.PIPE).stdout.split()
    return job.batch / statistics.median(map(float, seconds[WARM_UP:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=len(JOBS), help="run only the first so many")
    parser.add_argument("--peer", nargs=5, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        mode, network, size, batch, steps = options.peer
        run_pytorch(mode, network, int(size), int(batch), int(steps))
        return
    print("| network | size | batch | path | fundus | PyTorch's modes | ratio to the fastest |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for number, job in enumerate(JOBS[: options.jobs]):
        modes = ["f32", "f32 compiled"] if job.avx2 else ["bf16", "bf16 compiled"]
        modes += ["default"] if number < 2 or job.avx2 else []
        peers = {mode: rate([sys.executable, __file__, "--peer", mode], job) for mode in modes}
        ours = rate([str(ENGINE)], job)
        listed = ", ".join(f"{mode} {value:.1f}" for mode, value in peers.items())
        path, ratio = "AVX2" if job.avx2 else "fastest", ours / max(peers.values())
        print(
            f"| {job.network} | {job.size} | {job.batch} | {path} | {ours:.1f} | {listed} | {ratio:.2f} |", flush=True
        )


if __name__ == "__main__":
    main()
