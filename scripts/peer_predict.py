"""The job of `fundus predict` as a short Python program on each peer, for bench_predict.py to time.

python scripts/peer_predict.py pytorch|openvino|onnxruntime EXPORT_FOLDER PHOTOGRAPH_FOLDER

It crops to the lit field, resizes and runs the ensemble. It has no quality check.
"""

import json
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import local
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[np.float32]
Ensemble = Callable[[Array], Array]
CORES = len(os.sched_getaffinity(0))


def prepare(path: Path, size: int, *, draft: bool) -> Array:
    picture = Image.open(path)
    if draft:
        picture.draft("RGB", (size, size))
    picture = picture.convert("RGB")
    box = picture.reduce(8).getchannel("R").point(lambda level: 255 * (level > 15)).getbbox()
    if box:
        picture = picture.crop([8 * edge for edge in box])
    square = np.asarray(picture.resize((size, size), Image.Resampling.BILINEAR), dtype=np.float32)
    return np.ascontiguousarray(square.transpose(2, 0, 1)[None]) / np.float32(255)


def pytorch(folder: Path, model: dict[str, Any]) -> Ensemble:
    import timm
    import torch
    from safetensors.torch import load_file

    members = []
    for number, member in enumerate(model["members"], 1):
        network = timm.create_model(member["network"], num_classes=len(model["classes"])).eval()
        network.load_state_dict(load_file(folder / f"member-{number}.{member['network']}.safetensors"))
        scaling = (torch.tensor(member["normalisation"][key]).view(3, 1, 1) for key in ("mean", "deviation"))
        members.append((network, *scaling))

    def run(pixels: Array) -> Array:
        plain = torch.from_numpy(pixels)
        views = torch.cat([plain, plain.flip(3)]) if model["views"] == "mirrored" else plain
        with torch.inference_mode():
            logits = torch.cat([network((views - mean) / deviation) for network, mean, deviation in members])
        return np.asarray(logits.mean(0).sigmoid())

    return run


def openvino(folder: Path, model: dict[str, Any]) -> Ensemble:
    import openvino

    core, size = openvino.Core(), model["preparation"]["size"]
    graph = core.read_model(folder / "model.onnx")
    graph.reshape([1, 3, size, size])
    precision = "bf16" if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "f32"
    compiled = core.compile_model(graph, "CPU", {"NUM_STREAMS": CORES, "INFERENCE_PRECISION_HINT": precision})
    thread = local()

    def run(pixels: Array) -> Array:
        if not hasattr(thread, "request"):
            thread.request = compiled.create_infer_request()
        return np.asarray(thread.request.infer(pixels)[0][0])

    return run


def onnxruntime(folder: Path, _: dict[str, Any]) -> Ensemble:
    import onnxruntime

    session = onnxruntime.InferenceSession(folder / "model.onnx")
    return lambda pixels: session.run(None, {"image": pixels})[0][0]


def main() -> None:
    peer, export, photographs = sys.argv[1], Path(sys.argv[2]), sorted(Path(sys.argv[3]).iterdir())
    model = json.loads((export / "facts.json").read_text(encoding="utf-8"))
    ensemble = {"pytorch": pytorch, "openvino": openvino, "onnxruntime": onnxruntime}[peer](export, model)

    def diagnose(path: Path) -> Array:
        return ensemble(prepare(path, model["preparation"]["size"], draft=peer != "pytorch"))

    # OpenVINO is fastest with a photograph a core; the others spread each photograph over the cores.
    with ThreadPoolExecutor(CORES if peer == "openvino" else 1) as pool:
        for path, probabilities in zip(photographs, pool.map(diagnose, photographs), strict=True):
            print(path.name, *probabilities, sep=",")


if __name__ == "__main__":
    main()
