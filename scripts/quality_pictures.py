"""Made-up pictures for fitting the quality rules, where no labelled set has any.

Three kinds: a good photograph as another camera might take it, a good photograph spoilt, and a
round picture of something that is no retina.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter

Array = NDArray[Any]
SIDE = 288
Y, X = ((np.mgrid[:SIDE, :SIDE] + 0.5) * 2 / SIDE - 1).astype(np.float32) / 0.95
RADIUS = np.hypot(X, Y)
DISC = np.clip((1 - RADIUS) * SIDE / 2, 0, 1)[..., None]


def load(path: Path, box: tuple[float, float, float] = (0.5, 0.5, 0.5)) -> Array:
    """The square of a picture around (x, y) with this half side, in fractions of its width and height."""
    picture = Image.open(path).convert("RGB")
    x, y, half = box
    corners = np.array([x - half, y - half, x + half, y + half]).clip(0, 1) * np.tile(picture.size, 2)
    return np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC, tuple(corners)), np.float32) / 255


def save(picture: Array, path: Path, random: Generator) -> None:
    noisy = picture + random.standard_normal((SIDE, SIDE, 1), np.float32) * random.choice([0, 0, 0.004, 0.01])
    Image.fromarray((noisy.clip(0, 1) * 255).astype(np.uint8)).save(path, "JPEG", quality=int(random.integers(80, 99)))


def blur(picture: Array, sigma: float) -> Array:
    return np.asarray(gaussian_filter(picture, (sigma, sigma, 0)))


def noise(random: Generator, across: int, down: int = 0) -> Array:
    """Smooth noise of about unit size, with this many bumps each way."""
    grid = Image.fromarray(random.standard_normal((down or across, across), np.float32))
    return np.asarray(grid.resize((SIDE, SIDE), Image.Resampling.BICUBIC))[..., None]


def mix(under: Array, over: Array | float, share: Array | float) -> Array:
    return np.asarray(under + (over - under) * np.clip(share, 0, 1))


def spot(x: float, y: float, radius: float, softness: float = 0.02) -> Array:
    return np.asarray(np.clip((radius - np.hypot(X - x, Y - y)) / softness + 0.5, 0, 1)[..., None])


def other_camera(picture: Array, random: Generator) -> Array:
    picture = np.rot90(picture, int(random.choice([0, 0, 2, 1])))
    picture = mix(picture, picture.mean(2, keepdims=True), random.uniform(-0.3, 0.3))
    picture = picture + (picture - blur(picture, random.uniform(1, 4))) * random.choice([0, 0, 0.5, 1.5])
    gains = np.exp(random.normal(0, [0.1, 0.12, 0.35])) * random.uniform(0.8, 1.2)
    return np.asarray(picture.clip(0, 1) ** random.uniform(0.75, 1.35) * gains)


def spoilt(picture: Array, random: Generator) -> Array:
    """Out of focus, hazy, underexposed or overexposed, past any doubt."""
    field = picture.max(2, keepdims=True) > 0.04
    usual = np.median(picture[field[..., 0]], axis=0)
    match random.integers(5):
        case 0:
            return blur(picture, random.uniform(4, 12))
        case 1:
            return np.asarray(blur(mix(usual, picture, field), random.uniform(3.5, 9)) * field)
        case 2:
            veil = mix(usual, usual.max(), random.uniform(0, 0.7))
            return np.asarray(mix(blur(picture, 2), veil, random.uniform(0.75, 0.9)) * field)
        case 3:
            return np.asarray(picture * random.uniform(0.03, 0.075) / usual.mean())
        case _:
            return np.asarray(picture * random.uniform(1.05, 1.8) / usual[1])


def narrow_view(path: Path, random: Generator, of: str) -> Array | None:
    """A part of a macula-centred photograph: its "disc", its "macula" or its "periphery"."""
    small = blur(load(path), 6)[..., :2].sum(2) * (np.abs(Y) < 0.4) * (RADIUS < 0.85)
    y, x = np.array(np.unravel_index(small.argmax(), small.shape)) / SIDE
    if abs(x - 0.5) < 0.22:
        return None
    temporal = np.sign(0.5 - x)
    if of == "periphery":
        angle = random.uniform(0.3, 1.3) * random.choice([-1, 1])
        box = (0.5 + 0.3 * temporal * np.cos(angle), 0.5 + 0.3 * np.sin(angle), 0.185)
    elif of == "disc":
        box = (0.5 - 0.25 * temporal, y, 0.22)
    else:
        box = (x + 0.34 * temporal, y + 0.02, 0.22)
    return np.asarray(np.rot90(load(path, box), int(random.integers(4))) * DISC)


def warm(random: Generator) -> Array:
    red = random.uniform(0.55, 1)
    green = red * random.uniform(0.15, 0.85)
    return np.array([red, green, green * random.uniform(0, 0.8)])


def any_colour(random: Generator) -> Array:
    return warm(random) if random.random() < 0.6 else random.uniform(0, 1, 3)


def lit(surface: Array, random: Generator) -> Array:
    """A sphere under one lamp."""
    x, y = random.uniform(-0.6, 0.6, 2)
    facing = (X * x + Y * y + np.sqrt((1 - RADIUS**2).clip(0) * (1 - x * x - y * y))).clip(0)[..., None]
    shade = mix(facing, 1.0, random.uniform(0.1, 0.8))
    return mix(surface * shade, 1.0, facing ** random.uniform(10, 120) * random.choice([0, 0.3, 0.7]))


def fruit(random: Generator) -> Array:
    peel = warm(random) * (1 + random.uniform(0.025, 0.12) * noise(random, int(random.integers(50, SIDE))))
    peel = mix(peel, any_colour(random), noise(random, 4) * random.uniform(0, 0.2))
    x, y = random.uniform(-1, 1, 2)
    return lit(mix(peel, any_colour(random) * 0.4, spot(x, y, random.uniform(0.03, 0.1))), random)


def planet(random: Generator) -> Array:
    stretch = random.choice([1, 1, 8])
    land = sum(
        noise(random, max(2, bumps // stretch), bumps) / bumps ** random.uniform(0.3, 0.8)
        for bumps in (4, 9, 20, 50, 120)
    )
    first = any_colour(random)
    second = first * random.uniform(0.4, 0.7) if random.random() < 0.6 else any_colour(random)
    surface = mix(first, second, 0.5 + land * random.uniform(0.5, 2))
    for _ in range(random.choice([0, 3, 25])):
        x, y = random.uniform(-0.9, 0.9, 2)
        surface = surface * (1 + random.uniform(-0.4, 0.3) * spot(x, y, random.uniform(0.02, 0.15)))
    return lit(surface, random)


def ball(random: Generator) -> Array:
    surface = any_colour(random) * (1 + random.uniform(0, 0.05) * noise(random, 140))
    ink, width = any_colour(random) * random.choice([0.1, 0.4, 1.3]), random.choice([0.01, 0.02, 0.04, 0.2])
    for _ in range(random.integers(2, 7)):
        angle, radius = random.uniform(0, 2 * np.pi), random.uniform(0.5, 4)
        x, y = (radius + random.uniform(-0.6, 0.6)) * np.array([np.cos(angle), np.sin(angle)])
        surface = mix(surface, ink, spot(x, y, radius + width, 0.01) - spot(x, y, radius - width, 0.01))
    return lit(surface, random) if random.random() < 0.7 else surface


def outer_eye(random: Generator) -> Array:
    x, y = random.uniform(-0.15, 0.15, 2)
    size = random.uniform(0.3, 1.1)
    fibres = random.standard_normal(180)[((np.arctan2(Y - y, X - x) / np.pi + 1) * 89.5).astype(int)][..., None]
    iris = any_colour(random) * random.uniform(0.3, 0.8) * (1 + random.uniform(0, 0.2) * fibres)
    eye = mix(
        np.array([0.92, 0.85, 0.8]) * random.uniform(0.7, 1) + 0.02 * noise(random, 30), iris, spot(x, y, size, 0.05)
    )
    eye = mix(eye, warm(random) * random.choice([0.05, 0.05, 0.7]), spot(x, y, size * random.uniform(0.25, 0.55)))
    eye = mix(eye, 1.0, spot(x + size * 0.2, y - size * 0.2, random.uniform(0.02, 0.07)))
    lids = (np.abs(Y) - size * random.uniform(0.8, 1.5) * (1 - X**2 * random.uniform(0.3, 0.9)))[..., None]
    skin = np.array([0.9, 0.66, 0.54]) * random.uniform(0.4, 1) * (1 + 0.03 * noise(random, 40))
    lashes = np.exp(-((lids / 0.08) ** 2)) * noise(random, 120, 8)
    return blur(mix(mix(eye, skin, lids * 40), 0.05, lashes), random.uniform(0.3, 2))


def scene(path: Path, random: Generator) -> Array:
    """Part of an everyday photograph, half of the time in a retina's colours."""
    half = random.uniform(0.2, 0.5)
    x, y = random.uniform(half, 1 - half, 2)
    picture = np.rot90(load(path, (x, y, half)), int(random.integers(4)))
    if random.random() < 0.5 or np.ptp(picture, axis=2).max() == 0:
        picture = mix(picture.mean(2, keepdims=True), 0.8, random.uniform(0, 0.4)) * warm(random)
    return picture


def mounted(picture: Array, random: Generator) -> Array:
    """On black, on white, or filling the frame."""
    return mix(np.float32(random.random() < 0.2) + 0 * picture, picture, DISC) if random.random() < 0.85 else picture


OBJECTS: list[Callable[[Generator], Array]] = [fruit, planet, ball, outer_eye]
