"""What a job is: for each image of a batch, the steps that each make one output."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ..core.progress import Progress
from ..files.record import plain
from .picture import MAPS, Picture
from .picture.fingerprint import fingerprints
from .run import Resources

if TYPE_CHECKING:
    from .batch.inputs import Item

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Step:
    """How one output is made, and from what.

    Attributes
    ----------
    path
        The output.
    write
        Makes it, in place of any file there. None if it no longer applies, and is to be removed.
    record
        All that decides it, apart from the files that it `needs`: inputs, or earlier outputs.
    is_costly
        Whether it is labels that hold their record, and that `resume` alone never makes again.
    is_asked
        If not, it is made only to keep an earlier one up to date.
    is_cache
        Whether it may always be replaced.
    follow_edit
        Brings what it needs into line with a user's correction of it.
    """

    path: Path
    write: Callable[[Path, Resources, Progress], object] | None
    record: Record = field(default_factory=dict)
    needs: Sequence[Path] = ()
    is_costly: bool = False
    is_asked: bool = True
    is_cache: bool = False
    follow_edit: Callable[[], object] | None = None


class Done(NamedTuple):
    """What came of one image."""

    written: list[Path]
    counts: Mapping[str, int] = {}  # of its objects, by class
    warning: str = ""  # why to doubt them
    doubt: float = 0  # to order images by
    specks: int = 0  # pieces that were too small to count
    percent_positive: float | None = None
    not_kept: int = 0  # objects that the rule `keep` left out

    def numbers(self) -> str:
        """The counts, in words."""
        counts = [f"{name}: {count:,}" for name, count in self.counts.items()]
        if self.percent_positive is not None:
            counts.append(f"{self.percent_positive:.1f}% positive")
        if self.not_kept:
            counts.append(f"{self.not_kept:,} more not kept")
        return ", ".join(counts)


class Job(Protocol):
    """The same work for every image. It can be pickled."""

    def steps(self, item: "Item", picture: Picture, resources: Resources) -> list[Step]:
        """Raises ValueError if the picture cannot serve."""

    def done(self, item: "Item", written: list[Path]) -> Done:
        """What to say of an image whose outputs are up to date."""


def picture_record(picture: Picture, options: Record) -> dict[str, Any]:
    """The options that are set, and all about a picture that decides a result made with them."""
    long = [x for x, n in zip(picture.axes, picture.shape, strict=True) if n > 1 or x in "YX"]
    record = {
        **options,
        "axes": "".join(long),
        "spacing": picture.spacing and picture.spacing[-len(picture.space) :],
        "unit": picture.unit,
        "convert2lab": picture.colour,
        **{name: provenance.name for name, provenance in picture.inputs.items()},
        "fingerprints": fingerprints(picture),
    }
    return plain({name: value for name, value in record.items() if value is not None})


def decisive(record: Record) -> dict[str, Any]:
    """A record with fingerprints in place of its inputs' names, which may change."""
    rest = {key: x for key, x in record.items() if key not in ("source", *MAPS, "fingerprints")}
    return plain(rest | record.get("fingerprints", {}))
