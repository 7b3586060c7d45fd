"""Writes the PyTorch and timm values that the engine's tests compare with.

Weights, pictures and targets are made as in crates/fundus-nn/src/tests/cases.rs. Each case runs in
f64 for its values, and in f32 and under bf16 autocast for PyTorch's own errors.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

OUTPUT = Path(__file__).parent.parent / "crates/fundus-nn/src/tests/pytorch.json"
CLASSES = 5
IMAGENET = {"mean": [0.485, 0.456, 0.406], "deviation": [0.229, 0.224, 0.225]}
OPTIMISERS = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "radam": torch.optim.RAdam}

Json = dict[str, Any]
Body = str | list[Json]
Groups = dict[str, dict[str, Tensor]]


def convolution(
    source: int,
    size: tuple[int, int],
    channels: int,
    *,
    stride: int = 1,
    padded: bool = True,
    shortcut: int | None = None,
    relu: bool = True,
) -> Json:
    padding = [length // 2 * padded for length in size]
    geometry = {"size": size, "stride": stride, "padding": padding, "channels": channels}
    return {"convolution": {"input": source, **geometry, "shortcut": shortcut, "relu": relu}}


RESIDUAL = [
    convolution(0, (7, 7), 32, stride=2),
    {"max_pool": {"input": 1, "padding": 1}},
    convolution(2, (3, 3), 32),
    convolution(3, (3, 3), 32, shortcut=2),
    convolution(4, (1, 1), 48, stride=2, relu=False),
    convolution(4, (3, 3), 48, stride=2),
    convolution(6, (3, 3), 48, shortcut=5),
]
BRANCHED = [
    convolution(0, (3, 3), 32, stride=2, padded=False),
    convolution(1, (3, 3), 48, padded=False),
    convolution(2, (1, 7), 16),
    convolution(3, (7, 1), 32),
    convolution(2, (5, 5), 16),
    {"average_pool": {"input": 2}},
    convolution(6, (1, 1), 32),
    {"concatenate": {"parts": [4, 5, 7]}},
    {"max_pool": {"input": 8, "padding": 0}},
    convolution(8, (3, 3), 16, stride=2, padded=False),
    {"concatenate": {"parts": [9, 10]}},
]


class Layers(nn.Module):
    """A network from a list of layers; layer n's output is value n, and the picture is value 0."""

    def __init__(self, layers: list[Json]) -> None:
        super().__init__()
        self.layers = [next(iter(layer.items())) for layer in layers]
        channels = [3]
        for number, (kind, spec) in enumerate(self.layers, 1):
            inputs = sum(channels[part] for part in spec.get("parts", [spec.get("input")]))
            channels.append(spec.get("channels", inputs))
            if kind == "convolution":
                geometry = spec["size"], spec["stride"], spec["padding"]
                self.add_module(f"conv{number}", nn.Conv2d(inputs, channels[-1], *geometry, bias=False))
                self.add_module(f"bn{number}", nn.BatchNorm2d(channels[-1]))
        self.fc = nn.Linear(channels[-1], CLASSES)

    def forward(self, picture: Tensor) -> Tensor:
        values = [picture]
        for number, (kind, spec) in enumerate(self.layers, 1):
            if kind == "convolution":
                x = self.get_submodule(f"conv{number}")(values[spec["input"]])
                x = self.get_submodule(f"bn{number}")(x)
                x = x if spec["shortcut"] is None else x + values[spec["shortcut"]]
                values.append(x.relu() if spec["relu"] else x)
            elif kind == "max_pool":
                values.append(functional.max_pool2d(values[spec["input"]], 3, 2, spec["padding"]))
            elif kind == "average_pool":
                values.append(functional.avg_pool2d(values[spec["input"]], 3, 1, 1))
            else:
                values.append(torch.cat([values[part] for part in spec["parts"]], 1))
        logits: Tensor = self.fc(values[-1].mean((2, 3)))
        return logits


def noise(name: str, count: int) -> Tensor:
    seed = 0
    for byte in name.encode():
        seed = (seed * 31 + byte) % 2**32
    bits = np.uint32(seed) + np.arange(count, dtype=np.uint32) * np.uint32(0x9E3779B9)
    bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
    return torch.from_numpy((bits >> 8).astype(np.float32)) / 2**23 - 1


def build(body: Body) -> nn.Module:
    model: nn.Module = timm.create_model(body, num_classes=CLASSES) if isinstance(body, str) else Layers(body)
    for name, tensor in model.state_dict().items():
        kind = name.rsplit(".", 1)[1]
        if kind == "weight" and tensor.dim() > 1:
            centre, spread = 0.0, (6 / tensor[0].numel()) ** 0.5
        else:
            centre, spread = {"running_mean": 0.0, "bias": 1.0}.get(kind, 0.75), 0.25
        tensor.copy_((centre + spread * noise(name, tensor.numel())).view(tensor.shape))
    return model


def pictures(step: int, batch: int, side: int, normalisation: Json = IMAGENET) -> Tensor:
    grain = noise(f"pictures {step}", batch * side * side * 3).view(batch, side, side, 3)
    number, y, x, c = torch.meshgrid(*map(torch.arange, grain.shape), indexing="ij")
    levels = (x * x + y * y * (c + 1)) // (3 + 5 * (number + step)) % 192 + ((grain + 1) * 32).long()
    mean, deviation = (torch.tensor(normalisation[key]).double() for key in ("mean", "deviation"))
    return ((levels / 255 - mean) / deviation).permute(0, 3, 1, 2)


def loss(task: str, logits: Tensor, step: int) -> Tensor:
    weights = logits.new_tensor([1.0, 2.0, 0.5, 3.0, 1.5])
    if task == "softmax":
        shifted = logits + logits.new_tensor([-0.5, 0.0, -2.0, 1.0, 0.25])
        return functional.cross_entropy(shifted, (torch.arange(len(logits)) + step) % CLASSES, weights)
    cycle = logits.new_tensor([0, 1, float("nan"), 0, 1, 0.25, 0])
    targets = cycle[(torch.arange(logits.numel()) + step) % 7].view(logits.shape)
    each = functional.binary_cross_entropy_with_logits(
        logits, targets.nan_to_num(), pos_weight=weights, reduction="none"
    )
    return each[~targets.isnan()].mean()


def forward(model: nn.Module, batch: Tensor, precision: torch.dtype) -> Tensor:
    stored = torch.float32 if precision == torch.bfloat16 else precision
    with torch.autocast("cpu", torch.bfloat16, enabled=precision == torch.bfloat16):
        logits: Tensor = model.to(stored)(batch.to(stored))
    return logits.to(stored)


def predict(model: nn.Module, batch: Tensor, precision: torch.dtype) -> Groups:
    with torch.no_grad():
        return {"logits": {"logits": forward(model.eval(), batch, precision)}}


def train(case: Json, steps: int, precision: torch.dtype) -> Groups:
    model = build(case["network"]).to(torch.float64 if precision == torch.float64 else torch.float32)
    start = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    optimiser = OPTIMISERS[case["optimiser"]](
        model.parameters(), lr=case["learning_rate"], weight_decay=case["weight_decay"]
    )
    losses = []
    for step in range(steps):
        optimiser.zero_grad()
        logits = forward(model, pictures(step, case["batch"], case["size"]), precision)
        losses.append(loss(case["task"], logits, step))
        torch.autograd.backward(losses[-1])
        optimiser.step()
    if steps == 1:
        return {"gradients": {name: p.grad for name, p in model.named_parameters() if p.grad is not None}}
    return {
        "losses": {"losses": torch.stack(losses)},
        "weight changes": {name: p - start[name] for name, p in model.named_parameters()},
        "running statistics changes": {name: b - start[name] for name, b in model.named_buffers() if b.dim()},
    }


def expected(run: Callable[[torch.dtype], Groups], most: int) -> Json:
    """Samples of at most `most` values from each f64 tensor, and the errors of the other precisions."""

    def sample(tensor: Tensor) -> Tensor:
        count = min(most, tensor.numel())
        return tensor.detach().flatten()[torch.arange(count) * (tensor.numel() - 1) // max(count - 1, 1)].double()

    def error(found: dict[str, Tensor], exact: dict[str, Tensor]) -> float:
        errors = [(sample(found[name]) - sample(t)).norm() / sample(t).norm() for name, t in exact.items()]
        return float(f"{torch.stack(errors).square().mean().sqrt():.3g}")

    exact, single, half = (run(precision) for precision in (torch.float64, torch.float32, torch.bfloat16))
    return {
        group: {
            "values": {name: [float(f"{value:.6g}") for value in sample(t)] for name, t in tensors.items()},
            "f32_error": error(single[group], tensors),
            "bf16_error": error(half[group], tensors),
        }
        for group, tensors in exact.items()
    }


def logits_case(network: str, size: int) -> Json:
    return {"network": network, "size": size} | expected(partial(predict, build(network), pictures(0, 2, size)), 10)


def pretrained_case(name: str, size: int) -> Json:
    model = timm.create_model(name, pretrained=True)
    config = timm.get_pretrained_cfg(name)
    normalisation = {"mean": config.mean, "deviation": config.std}
    case = {"repository": f"timm/{name}", "network": name.split(".")[0], "normalisation": normalisation, "size": size}
    return case | expected(partial(predict, model, pictures(0, 2, size, normalisation)), 2000)


def training_case(network: Body, size: int, batch: int, task: str, optimiser: str | None = None) -> Json:
    """Ten steps of the optimiser or, without one, the first step's gradients."""
    case: Json = {"network": network, "size": size, "batch": batch, "task": task, "optimiser": optimiser or "adam"}
    case |= {"learning_rate": 1e-3, "weight_decay": 0.1 if optimiser else 0.0}
    most = 12 if isinstance(network, str) else 48
    return case | {"expected": expected(partial(train, case, 10 if optimiser else 1), most)}


def main() -> None:
    resnets = [
        logits_case(f"resnet{depth}", size) for depth, size in [(18, 97), (34, 65), (50, 65), (101, 33), (152, 33)]
    ]
    reference = {
        "made with": f"torch {torch.__version__}, timm {timm.__version__}",
        "logits": [*resnets, logits_case("inception_v3", 107)],
        "pretrained": [pretrained_case("resnet18.tv_in1k", 224), pretrained_case("inception_v3.tv_in1k", 299)],
        "gradients": [
            training_case(RESIDUAL, 59, 3, "softmax"),
            training_case(RESIDUAL, 22, 5, "sigmoid"),
            training_case(BRANCHED, 35, 3, "sigmoid"),
            training_case(BRANCHED, 26, 2, "softmax"),
            training_case("resnet18", 75, 3, "sigmoid"),
            training_case("inception_v3", 139, 3, "softmax"),
        ],
        "steps": [
            training_case(network, size, 3, task, optimiser)
            for optimiser in OPTIMISERS
            for network, size, task in [(RESIDUAL, 59, "softmax"), (BRANCHED, 35, "sigmoid")]
        ],
    }
    OUTPUT.write_text(json.dumps(reference, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
