"""Made-up scenes with a known truth, for the kinds of image that photographs do not cover."""

from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage import color, feature, measure, segmentation


class Example(NamedTuple):
    image: np.ndarray
    truths: list[np.ndarray]
    n_segments: int
    options: dict[str, Any]


def between(rng: np.random.Generator, low: float, high: float, size: Any = None) -> Any:
    """Drawn evenly on a logarithmic scale."""
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


class Stage:
    """A random image plane or, with the chance `volumes`, a volume with thick slices."""

    def __init__(self, rng: np.random.Generator, volumes: float = 0.35) -> None:
        self.rng = rng
        if rng.random() < volumes:
            self.shape, self.spacing = (48, 96, 96), np.array([rng.choice([1, 2, 3]), 1.0, 1.0])
            self.n_segments, self.radius = int(between(rng, 100, 800)), between(rng, 7, 18)
        else:
            side = int(between(rng, 256, 700))
            self.shape, self.spacing = (side, side), np.ones(2)
            self.n_segments, self.radius = int(between(rng, 150, 1000)), side / between(rng, 14, 60)
        self.volume = np.prod(self.shape * self.spacing)

    def blur(self, values: np.ndarray, sigma: float) -> np.ndarray:
        return ndimage.gaussian_filter(values.astype(np.float32), sigma / self.spacing)

    def texture(self, sigma: float) -> np.ndarray:
        """Smooth noise with a σ of 1."""
        field = self.blur(self.rng.standard_normal(self.shape, np.float32), sigma)
        return (field - field.mean()) / field.std()

    def cells(self, count: float) -> tuple[np.ndarray, np.ndarray]:
        """A warped Voronoi diagram: each pixel's cell, and its distance from that cell's centre."""
        ndim = len(self.shape)
        places = np.moveaxis(np.indices(self.shape), 0, -1) * self.spacing
        places += np.stack([self.texture(self.radius) for _ in range(ndim)], -1) * self.radius / 4
        centres = self.rng.random((int(count) + 2, ndim)) * self.shape * self.spacing
        distances, cells = KDTree(centres).query(places)
        return cells + 1, distances

    def blobs(self, cover: float, scale: float = 1) -> np.ndarray:
        """Numbered round objects, some of which touch."""
        radius = self.radius * scale
        cells, distances = self.cells(cover * self.volume / (1.7 * radius) ** len(self.shape))
        return cells * (distances < radius * between(self.rng, 0.7, 1.3, cells.max() + 1)[cells])

    def each(self, labels: np.ndarray, low: float, high: float) -> np.ndarray:
        """A random value for each label."""
        return between(self.rng, low, high, labels.max() + 1)[labels]

    def drawn(self, truth: np.ndarray) -> list[np.ndarray]:
        """Two imperfect copies of a truth, as people would draw it: wavering, often too wide."""
        copies = []
        for _ in range(2):
            wavering = np.stack([self.texture(4) / step for step in self.spacing])
            places = np.indices(self.shape) + wavering * between(self.rng, 0.5, 1.5)
            copy = ndimage.map_coordinates(truth, places, order=0, mode="nearest")
            margin = self.rng.uniform(0, len(self.shape))
            copies.append(segmentation.expand_labels(copy, margin, spacing=self.spacing))
        return copies

    def example(self, channels: list[np.ndarray], truth: np.ndarray) -> Example:
        options = {"channel_axis": 0, "spacing": tuple(self.spacing)}
        return Example(np.stack(channels), self.drawn(truth), self.n_segments, options)


def fluorescence(rng: np.random.Generator) -> Example:
    """Textured objects of uneven brightness on a dark ground, in one to three channels."""
    stage = Stage(rng)
    truth, blur = stage.blobs(between(rng, 0.03, 0.6)), between(rng, 0.6, 2)
    channels = []
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        grain = np.exp(stage.texture(between(rng, 1, 4)) * rng.uniform(0.05, 0.35))
        light = stage.blur(
            (truth > 0) * stage.each(truth, between(rng, 0.05, 0.7), 1) * grain, blur
        )
        light += rng.uniform(0, 0.3) * stage.blur(light, stage.radius)
        light += between(rng, 0.01, 0.3) * np.exp(0.15 * stage.texture(4.5 * stage.radius))
        channels.append(rng.poisson(light * between(rng, 10, 2000)).astype(np.uint16))
    return stage.example(channels, truth)


def stained(rng: np.random.Generator) -> Example:
    """Small mottled objects that took one dye, in a fibrous tissue that took another."""
    stage = Stage(rng, volumes=0)
    truth = stage.blobs(rng.uniform(0.1, 0.4), 0.7)
    mottle = np.exp(stage.texture(between(rng, 1, 2.5)) * rng.uniform(0.2, 0.5))
    first = stage.blur((truth > 0) * stage.each(truth, 0.35, 1) * mottle, between(rng, 0.8, 1.8))
    first += between(rng, 0.05, 0.2) * np.exp(0.6 * stage.texture(between(rng, 1.5, 4)))
    fibres = stage.texture(between(rng, 1, 2.5)) + stage.texture(between(rng, 3, 10))
    second = between(rng, 0.2, 0.7) * np.maximum(1 + rng.uniform(0.2, 0.6) * fibres, 0)
    second *= 1 - 0.5 * stage.blur(truth > 0, 1.5)
    dyes = np.array([[0.65, 0.7, 0.29], [0.07, 0.99, 0.11]]) + rng.uniform(0, 0.3, (2, 3))
    image = np.exp(-1.5 * np.stack([first, second], axis=-1) @ dyes)
    image += rng.normal(0, 0.01, image.shape)
    return Example(image, stage.drawn(truth), 2 * stage.n_segments, {})


def membranes(rng: np.random.Generator) -> Example:
    """Cells that look alike, between dark or bright walls with gaps, and with clutter inside."""
    stage = Stage(rng)
    truth = stage.cells(stage.volume / (4.5 * stage.radius) ** len(stage.shape))[0]
    walls = stage.blur(segmentation.find_boundaries(truth), between(rng, 0.8, 2.5))
    truth[walls > 0.6 * np.quantile(walls, 0.97)] = 0
    walls *= np.exp(0.3 * stage.texture(stage.radius / 2)) / np.quantile(walls, 0.97)
    clutter = stage.blur(stage.blobs(rng.uniform(0, 0.1), 0.3) > 0, 1) * rng.uniform(0.3, 0.8)
    image = walls + clutter + stage.each(truth, 1, rng.uniform(1.05, 1.5))
    image += stage.texture(2) * between(rng, 0.03, 0.2) + stage.texture(0) * between(rng, 0.03, 0.3)
    return stage.example([image * rng.choice([-1, 1])], truth)


def spectra(rng: np.random.Generator) -> Example:
    """Fields of a few materials, some of them much alike, in many noisy channels."""
    stage = Stage(rng, volumes=0.1)
    cells = stage.cells(stage.volume / (4 * stage.radius) ** len(stage.shape))[0]
    classes = rng.integers(1, 16, cells.max() + 1)[cells]
    families, likeness = classes // 4, between(rng, 1.03, 1.5)
    variation, noise = between(rng, 0.02, 0.2), between(rng, 0.01, 0.2)
    parts = [
        stage.blur(stage.each(families, 1, 2) * stage.each(classes, 1, likeness), 0.7)
        + variation * stage.texture(between(rng, 1, 8))
        for _ in range(6)
    ]
    mixing = rng.random((rng.choice([2, 4, 6, 12, 12, 24]), len(parts))) ** 3
    bands = [np.tensordot(row / row.sum(), parts, 1) + noise * stage.texture(0) for row in mixing]
    return stage.example(bands, measure.label(classes, connectivity=1))


def in_grey(photo: Example, rng: np.random.Generator) -> Example:
    """A photograph without its colour, and with some noise."""
    grey = color.rgb2gray(photo.image)
    return photo._replace(image=grey + rng.normal(0, between(rng, 0.003, 0.08), grey.shape))


def with_depth(photo: Example, rng: np.random.Generator) -> Example:
    """A photograph whose segments are tilted planes. Half of them lie on one plane together."""
    truth = photo.truths[0]
    planes = rng.normal(0, 0.15, (truth.max() + 1, 3))
    planes[rng.random(len(planes)) < 0.5] = planes[0]
    # A depth camera's edges are a few pixels off.
    shifts = ndimage.gaussian_filter(rng.normal(0, 25, (2, *truth.shape)), (0, 4, 4))
    seen = ndimage.map_coordinates(truth, np.indices(truth.shape) + shifts, order=0, mode="nearest")
    y, x = np.indices(truth.shape) / max(truth.shape)
    depth = planes[seen, 0] + planes[seen, 1] * y + planes[seen, 2] * x
    depth = ndimage.gaussian_filter(depth + rng.normal(0, 0.005, truth.shape), between(rng, 0.5, 2))
    return photo._replace(options={"depth": np.exp(depth)})


def with_map(scene: Example, rng: np.random.Generator) -> Example:
    """A scene with a detector's map: its true borders, blurred and uneven, and some false ones."""
    truth = scene.truths[0]
    fields = [ndimage.gaussian_filter(rng.normal(size=truth.shape), sigma) for sigma in (5, 2)]
    uneven, false = (field / field.std() for field in fields)
    edges = segmentation.find_boundaries(truth).astype(float)
    edges = ndimage.gaussian_filter(edges, between(rng, 0.7, 2)) * np.exp(
        np.fmin(0.7 * uneven, 0.5)
    )
    edges = edges / max(edges.max(), 1e-9) + between(rng, 0.003, 0.05) * np.exp(false)
    return scene._replace(options=scene.options | {"boundaries": edges})


def other_maps(photo: Example, edges: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """A detector's map as other detectors would give it, and two poor ones."""
    sharp = edges * (edges >= ndimage.median_filter(edges, 5) * rng.uniform(1.05, 1.3))
    grey = color.rgb2gray(photo.image)
    return [
        ndimage.gaussian_filter(edges, between(rng, 1, 3)),
        sharp,
        edges + between(rng, 0.05, 0.5) * rng.random(edges.shape),
        np.minimum(edges, between(rng, 0.2, 0.5)),
        edges > between(rng, 0.15, 0.4),
        ndimage.gaussian_gradient_magnitude(grey, between(rng, 2, 4)),
        feature.canny(grey, between(rng, 1, 3)),
    ]


def turned(example: Example, halves: int) -> Example:
    """An example after this many half turns, which gives it other cells."""
    axes = (0, 1) if example.options.get("channel_axis") is None else (-2, -1)
    options = {
        name: np.rot90(value, 2 * halves, (-2, -1)) if isinstance(value, np.ndarray) else value
        for name, value in example.options.items()
    }
    truths = [np.rot90(truth, 2 * halves, (-2, -1)) for truth in example.truths]
    return Example(np.rot90(example.image, 2 * halves, axes), truths, example.n_segments, options)
