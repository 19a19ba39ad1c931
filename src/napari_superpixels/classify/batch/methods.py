"""What was done to an image: as the ledger notes it, and in words for a methods section."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...files.record import KEY
from ...pipeline import Picture
from ...pipeline.batch.folder_tables import TextRow
from ...pipeline.batch.inputs import Item, some
from ...pipeline.batch.ledger import software_version
from ..analysis import Analysis, CellAnalysis
from ..model import Model

Options = Mapping[str, Any]

# What makes rows unfit to compare, and what a message calls it.
_COMPARED = {
    "model": "models",
    "objects": "choices of --objects",
    "split": "choices of --split",
    "min_pixels": "values of --min-pixels",
    "expand": "values of --expand",
    "body": "values of --body",
    "count": "choices of --count",
    "regions": "kinds of --regions",
    "stains": "values of --stains",
    "white": "values of --white",
    "keep": "rules for --keep",
    "positive": "rules for --positive",
    "channel_names": "values of --channels",
    "given_spacing": "values of --spacing",
    "unit": "units of length (--spacing and --unit)",
    "pixel_size": "values of --pixel-size",
    "masked": "choices of --mask or --tissue",
}
_STAINS = {"hdab": "Haematoxylin and DAB", "he": "Haematoxylin and eosin"}


class ImageResult(NamedTuple):
    """One image of a folder of results."""

    base: Path
    rows: Sequence[TextRow]  # of the summary
    options: Options  # of those rows; any that an earlier release did not note is missing
    software: str  # the version that found its objects
    edited: Sequence[str]  # the kinds of its labels that a user has changed, such as "objects"

    @property
    def title(self) -> str:
        return " ".join(filter(None, (self.rows[0]["file"], self.rows[0].get("series"))))

    @property
    def worst(self) -> TextRow:
        """The row of its most doubtful frame."""
        return max(self.rows, key=doubt_of)


def doubt_of(row: TextRow) -> float:
    return float(row.get("doubt") or 0)


def options_record(
    analysis: CellAnalysis, item: Item, picture: Picture, is_corrected: bool, has_regions: bool
) -> dict[str, Any]:
    """All the options that decide an image's rows, in plain values."""
    assay, reading = analysis.assay, picture.reading or item.reading
    options: dict[str, Any] = {"model": None, "objects": list(analysis.names.values())}
    if isinstance(analysis, Analysis):
        options |= {"model": short_name(analysis.model), "teaching": _teaching(analysis.model)}
        options |= {"split": analysis.split, "min_pixels": analysis.min_pixels}
    counted = {child.name: child.model and short_name(child.model) for child in analysis.children}
    region_model = analysis.region_model and short_name(analysis.region_model)
    return options | {
        "corrected": is_corrected,
        "expand": assay.expand,
        "body": assay.body,
        "count": counted,
        "regions": "drawn" if has_regions else region_model,
        "stains": assay.stains,
        "white": assay.white if assay.stains else None,
        "keep": assay.keep,
        "positive": assay.positive,
        "channel_names": [f"{old}={new}" for old, new in sorted((reading.channels or {}).items())],
        "given_spacing": reading.spacing,
        "pixel_size": reading.pixel_size,
        "masked": "mask" in item.maps or bool(reading.tissue),
        "measured_with": software_version(),
    }


def mixed_options(images: Sequence[ImageResult]) -> Iterator[str]:
    """A warning for each option that was not the same for all images."""

    def values(option: str) -> Counter[str]:
        is_always_known = option in ("unit", "spacing")  # it is missing if there is none
        noted = (x.options for x in images if option in x.options or is_always_known)
        return Counter(_as_text(options.get(option)) for options in noted)

    for option, plural in _COMPARED.items():
        if option == "channel_names" and len(values("channels")) == 1:
            continue  # the channels came out alike
        if option == "given_spacing" and len(values("spacing")) == 1:
            continue  # the flag only repeated what the files say
        if len(counts := values(option)) > 1:
            shares = [f"{text} for {images_text(count)}" for text, count in counts.items()]
            yield f"The folder holds results of several {plural}: {some(shares)}."


def methods_paragraphs(images: Sequence[ImageResult]) -> list[str]:
    """One for each way in which images were treated. If there are several, each says for which."""
    treated_alike = defaultdict(list)
    for image in images:
        treated_alike[" ".join(_sentences(image))].append(image)
    paragraphs = []
    for text, group in treated_alike.items():
        which = f"For {_named(group)}: " if len(treated_alike) > 1 else ""
        paragraphs.append(" ".join([which + text, *_particulars(group)]))
    return paragraphs


def images_text(count: int) -> str:
    return "1 image" if count == 1 else f"{count:,} images"


def _sentences(image: ImageResult) -> Iterator[str]:
    options = image.options
    yield from _about_objects(image)
    if expand := options.get("expand"):
        yield f"The cytoplasm was a ring of width {expand:g} {_unit(options)} around each object."
    if body := options.get("body"):
        yield f"Cells were grown geodesically over the class {body}."
    if expand or body:
        yield "A ratio is an object's mean over its cytoplasm's, each less the image's background."
    for name, model in options.get("count", {}).items():
        found = f", found by the model {model}," if model else ""
        yield f"Objects of {name}{found} were counted in each cell."
    if regions := options.get("regions"):
        made = "read from files" if regions == "drawn" else f"found by the model {regions}"
        yield f"Regions were {made}, and an object belongs where its centre is."
    if stains := options.get("stains"):
        yield (
            f"{_STAINS[stains]} were separated by colour deconvolution, as optical densities "
            f"against a white of {_as_text(options['white'])} (red, green, blue)."
        )
    if options.get("masked"):
        yield "Only the part of each image within its mask was measured."
    if keep := options.get("keep"):
        yield f"An object was counted only if {keep}."
    if positive := options.get("positive"):
        yield f"A cell was positive if {positive}."
    if "measured_with" not in options:
        yield "The version that made these rows did not note all of its options."


def _about_objects(image: ImageResult) -> Iterator[str]:
    options = image.options
    measured = f"measured with {KEY} {options.get('measured_with', image.software)}"
    if not options.get("model"):
        yield f"Objects were read from label files of another tool, and {measured}."
    elif "objects" in image.edited:
        yield f"Objects were edited outside this program, and then {measured}."
        yield f"The files that were edited first held those of the model {options['model']}."
        return
    else:
        yield (
            f"Objects ({', '.join(options.get('objects', ()))}) were found with {KEY} "
            f"{image.software}, by classifying superpixels and pixels with the model "
            f"{options['model']}."
        )
        if "teaching" in options:
            yield options["teaching"]
        if not options.get("split", True):
            yield "Objects that touch were not separated."
        if options.get("min_pixels") is not None:
            yield f"Pieces of fewer than {options['min_pixels']:g} pixels were left out."
    if image.edited:
        yield f"The {' and '.join(image.edited)} were edited before they were measured."


def _particulars(images: Sequence[ImageResult]) -> Iterator[str]:
    """What may differ among images that were otherwise treated alike."""
    if corrected := [image for image in images if image.options.get("corrected")]:
        yield f"Objects were corrected in the panel in {_named(corrected)}."
    sizes = Counter(_pixel_size(image.options) for image in images)
    if len(sizes) == 1:
        yield f"The pixel size was {next(iter(sizes))}."
    else:
        shares = [f"{size} in {images_text(count)}" for size, count in sizes.most_common()]
        yield f"The pixel size was {some(shares)}."


def _teaching(model: Model) -> str:
    marks = {
        "scribbled pixels": sum(lesson.scribbled for lesson in model.lessons),
        "outlined objects": sum(lesson.outlined for lesson in model.lessons),
    }
    amounts = " and ".join(f"{count:,} {kind}" for kind, count in marks.items() if count)
    names = list(dict.fromkeys(lesson.name for lesson in model.lessons))
    source = f", from {amounts} in {images_text(len(names))} ({some(names)})" if amounts else ""
    return (
        f"It looks at the channels {', '.join(model.channels)}, and was taught the classes "
        f"{', '.join(model.names.values())} with version {model.software_version}{source}."
    )


def short_name(model: Model) -> str:
    """What tables and reports call a model."""
    return f"m{model.digest[:7]}"


def _named(images: Sequence[ImageResult]) -> str:
    return f"{images_text(len(images))} ({some([image.title for image in images])})"


def _unit(options: Options) -> str:
    return options.get("unit") or ("units" if options.get("spacing") else "pixels")


def _pixel_size(options: Options) -> str:
    if not options.get("spacing"):
        return "not known"
    return " × ".join(f"{size:.4g}" for size in options["spacing"]) + f" {_unit(options)}"


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name} ({model})" if model else name for name, model in value.items()]
    if isinstance(value, list):
        return ",".join(map(_as_text, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:.6g}"
    return value or "none"
