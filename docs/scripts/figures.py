"""Draw the manual's pictures that need no window: python docs/scripts/figures.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import LineCollection
from scipy import ndimage
from skimage import color, data, feature, filters, segmentation

from napari_superpixels import assay, core, pipeline, samples, tiled

IMAGES = Path(__file__).parents[1] / "images"
YELLOW = (1, 0.9, 0.3)


def panels(*titles, height=3.0):
    figure, axes = plt.subplots(1, len(titles), figsize=(11, height), layout="constrained")
    for axis, title in zip(axes, titles, strict=True):
        axis.set_title(title)
        axis.set_axis_off()
    return figure, axes


def outlined(image, labels, colour=YELLOW):
    picture = color.gray2rgb(image) / 255 if image.ndim == 2 else image / 255
    picture[:-1][labels[:-1] != labels[1:]] = colour
    picture[:, :-1][labels[:, :-1] != labels[:, 1:]] = colour
    return picture


def methods():
    figure, axes = panels(*core.METHODS, height=2.8)
    for axis, method in zip(axes, core.METHODS.values(), strict=True):
        axis.imshow(outlined(data.coffee(), method(data.coffee(), 200)))
    return figure


def fill_depth():
    (depth, _, _), (image, _, _) = samples.rgbd()
    figure, axes = panels("Image", "Depth, with holes in white", "Filled depth", height=2.8)
    limits = {"vmin": depth[depth > 0].min(), "vmax": depth.max()}
    axes[0].imshow(image)
    axes[1].imshow(np.ma.masked_equal(depth, 0), **limits)
    axes[2].imshow(core.fill_depth(image, depth), **limits)
    return figure


def movie():
    frames = [data.coffee()[40:340, 10 * t : 10 * t + 400] for t in range(11)]
    labels = list(core.segment_sequence(frames, 100))
    marked = labels[0][(60, 100, 230, 250), (200, 300, 180, 350)]
    colours = [(0, 0.5, 1), (0, 0.8, 0.3), (1, 0, 1), (0, 1, 1)]
    shown = (0, 5, 10)
    figure, axes = panels(*(f"Frame {t}" for t in shown), height=3.1)
    for axis, t in zip(axes, shown, strict=True):
        picture = outlined(frames[t], labels[t])
        for label, colour in zip(marked, colours, strict=True):
            picture[labels[t] == label] = colour
        axis.imshow(picture)
    return figure


def tiles():
    image = data.immunohistochemistry()
    figure, axes = panels("In one piece", "In four tiles", height=5.7)
    axes[0].imshow(outlined(image, core.imslic(image, 400)))
    axes[1].imshow(outlined(image, np.asarray(tiled.segment(image, 400, tile=256))))
    axes[1].axhline(255.5, color="blue", linestyle="--", linewidth=1)
    axes[1].axvline(255.5, color="blue", linestyle="--", linewidth=1)
    return figure


def graph():
    image = data.chelsea()
    theirs, ours = segmentation.slic(image, 100), core.imslic(image, 100)
    titles = f"slic: {theirs.max()} of 100", f"imslic: {ours.max()} of 100", "Its graph"
    figure, axes = panels(*titles, height=2.8)
    axes[0].imshow(outlined(image, theirs))
    axes[1].imshow(outlined(image, ours))
    axes[2].imshow(core.regions.mean_image(ours, image))
    points = core.regions.centres(ours)[:, ::-1]
    edges = points[core.adjacency(ours).pairs - 1]
    axes[2].add_collection(LineCollection(edges, colors="white", linewidths=0.5))
    axes[2].scatter(*points.T, s=6, color="white")
    return figure


def measure():
    image = data.immunohistochemistry()
    stain = filters.gaussian(color.rgb2hed(image)[..., 0], 2)
    peaks = np.zeros(stain.shape, bool)
    peaks[tuple(feature.peak_local_max(stain, 6, threshold_abs=0.045).T)] = True
    seeds = ndimage.label(peaks)[0]
    nuclei = segmentation.expand_labels(seeds, 6) * (stain > 0.04)

    picture = pipeline.as_picture(image)
    cells = assay.grow_cells(picture, nuclei, expand=4)
    found = assay.Found(nuclei, {1: "nucleus"}, cells=cells)
    table = assay.measure_cells(picture, found, stains="hdab").objects

    view = np.s_[200:450, 200:450]
    figure, axes = panels("Your labels", "With rings of width 4", "One row for each cell", height=4)
    axes[0].imshow(color.label2rgb(nuclei[view]))
    axes[1].imshow(outlined(image[view], (cells + nuclei * cells.max())[view]))
    axes[2].set_axis_on()
    axes[2].hist(table["cytoplasm_mean_dab"], 25, color="sienna")
    axes[2].set(xlabel="cytoplasm_mean_dab", ylabel="Cells")
    return figure


if __name__ == "__main__":
    for draw in (methods, fill_depth, movie, tiles, graph, measure):
        path = IMAGES / f"{draw.__name__.replace('_', '-')}.jpg"
        draw().savefig(path, dpi=120, pil_kwargs={"quality": 85})
