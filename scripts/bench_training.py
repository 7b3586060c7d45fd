"""Times training steps beside PyTorch, in turns, on the same cores.

Each side has its own process, which is stopped outside its turns, so that a shared machine's slow
spells fall on all alike. It is scored by its median step. Ours includes augmentation; PyTorch gets
ready tensors, a tuned allocator, and the best of its modes.
"""

import argparse
import os
import signal
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

ENGINE = Path(__file__).parent.parent / "target/release/examples/training_speed"
CLASSES = 4
WARM_UP = 3
TURNS = 5
# More steps than any side gets to.
ENDLESS = 1_000_000
# Without these, glibc hands each large tensor back to the system and faults it in again.
TUNED_ALLOCATOR = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**34),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
HAS_AVX512, HAS_BF16 = (flag in Path("/proc/cpuinfo").read_text() for flag in ("avx512f", "avx512_bf16"))
HELD_TO_AVX2 = {"FUNDUS_CPU": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}


@dataclass(frozen=True)
class Job:
    network: str
    size: int
    batch: int
    # In each turn.
    steps: int
    avx2: bool = False
    device: str = "cpu"
    # Ours trains so many at once. PyTorch trains one at a time.
    members: int = 1


JOBS = [
    Job("resnet18", 224, 8, 6),
    Job("inception_v3", 299, 8, 2),
    Job("resnet18", 224, 32, 2),
    Job("resnet18", 448, 8, 2),
    Job("resnet18", 448, 32, 1),
    Job("inception_v3", 299, 32, 1),
    Job("resnet18", 224, 8, 2, avx2=True),
    Job("resnet18", 448, 8, 1, avx2=True),
    Job("inception_v3", 299, 8, 1, avx2=True),
]
GPU_JOBS = [
    Job("inception_v3", 299, 68, 1, device="cuda", members=5),
    Job("resnet18", 512, 8, 5, device="cuda", members=5),
]


def run_pytorch(mode: str, network: str, size: int, batch: int, steps: int, device: str) -> None:
    import timm
    import torch

    is_gpu, is_tuned = device == "cuda", mode != "default"
    torch.backends.cudnn.benchmark = is_tuned
    layout = torch.channels_last if is_tuned else torch.contiguous_format
    model = timm.create_model(network, num_classes=CLASSES).to(device, memory_format=layout)
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-4, fused=True if is_tuned else None)
    forward = torch.compile(model, mode="reduce-overhead" if is_gpu else None) if "compiled" in mode else model
    pictures = torch.randn(batch, 3, size, size, device=device).contiguous(memory_format=layout)
    targets = torch.arange(batch, device=device) % CLASSES
    # Waiting for a card after every step would slow it, so steps are timed in groups.
    group = 10 if is_gpu else 1
    for _ in range(steps):
        start = time.perf_counter()
        for _ in range(group):
            optimiser.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled="bf16" in mode):
                loss = torch.nn.functional.cross_entropy(forward(pictures), targets)
            torch.autograd.backward(loss)
            optimiser.step()
        if is_gpu:
            torch.cuda.synchronize()
        print((time.perf_counter() - start) / group, flush=True)


def take_turn(process: subprocess.Popen[bytes], steps: int) -> list[float]:
    """The seconds of so many steps, after the one that the last turn's end cut into."""
    assert process.stdout
    process.send_signal(signal.SIGCONT)
    seconds = [float(process.stdout.readline()) for _ in range(1 + steps)]
    process.send_signal(signal.SIGSTOP)
    return seconds[1:]


def rates(job: Job, engine: str, modes: list[str]) -> list[float]:
    """Images a second for one member: ours, then each of PyTorch's modes."""
    arguments = [job.network, str(job.size), str(job.batch), str(ENDLESS), job.device]
    peers = [[sys.executable, __file__, "--peer", mode, *arguments] for mode in modes]
    environment = os.environ | TUNED_ALLOCATOR | (HELD_TO_AVX2 if job.avx2 else {})
    with ExitStack() as running:
        sides: dict[subprocess.Popen[bytes], list[float]] = {}
        for command in [[engine, *arguments, str(job.members)], *peers]:
            process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)
            running.callback(process.wait)
            running.callback(process.kill)
            take_turn(process, WARM_UP - 1)
            sides[process] = []
        for _ in range(TURNS):
            for process, seconds in sides.items():
                seconds += take_turn(process, job.steps)
    return [job.batch / statistics.median(seconds) for seconds in sides.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, nargs="+", help="run only these, counted from 1")
    parser.add_argument("--gpu", action="store_true", help="time an NVIDIA card")
    parser.add_argument("--engine", default=str(ENGINE), help="the program built from training_speed.rs")
    parser.add_argument("--peer", nargs=6, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        mode, network, size, batch, steps, device = options.peer
        run_pytorch(mode, network, int(size), int(batch), int(steps), device)
        return
    print("| network | size | batch | path | fundus | PyTorch's modes | ratio to the fastest |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for number, job in enumerate(GPU_JOBS if options.gpu else JOBS, 1):
        # Without AVX-512, the jobs that are held to AVX2 would only repeat the others.
        if (options.jobs and number not in options.jobs) or (job.avx2 and not HAS_AVX512):
            continue
        modes = ["bf16", "bf16 compiled"] if options.gpu or (HAS_BF16 and not job.avx2) else ["f32", "f32 compiled"]
        modes += ["default"] if number <= 2 or job.avx2 else []
        each, *theirs = rates(job, options.engine, modes)
        ours, peers = job.members * each, dict(zip(modes, theirs, strict=True))
        listed = ", ".join(f"{mode} {value:.1f}" for mode, value in peers.items())
        path, ratio = "AVX2" if job.avx2 else "fastest", ours / max(peers.values())
        print(
            f"| {job.network} | {job.size} | {job.batch} | {path} | {ours:.1f} | {listed} | {ratio:.2f} |", flush=True
        )


if __name__ == "__main__":
    main()
