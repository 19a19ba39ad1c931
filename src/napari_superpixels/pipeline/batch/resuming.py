"""The one rule for which of an image's outputs are out of date, and which may be replaced."""

import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

from ...core.progress import Progress, stage
from ...files import check_labels_output
from ...files.atomic import remove_drafts
from ..tiles import Resources
from .inputs import Item
from .ledger import (
    COPYING_SECONDS,
    Entry,
    OutputRecord,
    Record,
    checksum,
    decisive,
    digest,
    is_labels,
    looks_like_an_output,
)
from .names import identity

_COSTLY_EFFORT = 4  # times that of another step, for the progress


@dataclass(frozen=True)
class Policy:
    """What to do about outputs that exist."""

    overwrite: bool = False
    resume: bool = False
    keep_edits: bool = False  # even with `overwrite`

    @property
    def discards_edits(self) -> bool:
        return self.overwrite and not self.keep_edits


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


class State(Enum):
    """Whose a file is."""

    MISSING = auto()
    INTACT = auto()  # as it was written
    EDITED = auto()
    FOREIGN = auto()


def state_of(path: Path, noted: OutputRecord | None, present_checksum: str | None) -> State:
    """That of a file, from what the ledger says of it."""
    if present_checksum is None:
        return State.MISSING
    if noted is None:
        return State.FOREIGN
    if noted.checksum == present_checksum:
        return State.EDITED if noted.edited else State.INTACT
    # Other programs drop the record of labels that they save.
    return State.EDITED if is_labels(path) or looks_like_an_output(path) else State.FOREIGN


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


class ImageOutputs:
    """Those of one image, as they are and as its steps would make them."""

    def __init__(self, item: Item, steps: Sequence[Step], policy: Policy) -> None:
        self._item, self._steps, self._policy = item, steps, policy
        self._noted = Entry.read(item.base).outputs
        paths = {path for step in steps for path in (step.path, *step.needs)}
        self._checksums = {path: checksum(path) for path in paths if _has_content(path)}
        self._unlisted: set[Path] = set()
        self._states = {step.path: self._state(step) for step in steps}

    def update(self, resources: Resources, progress: Progress) -> list[Path]:
        """Make what is due, and list it. If a file is in the way, FileExistsError comes first."""
        due = self._due()
        if amended := [path for step in due if self._was_followed(step) for path in step.needs]:
            due = self._due(stale=amended)  # they hold a correction that is now discarded
        total, spent = sum(map(_effort, due)), 0
        for step in self._steps:
            if step in due:
                report = stage(progress, spent / total, (spent + _effort(step)) / total)
                spent += _effort(step)
                self._make(step, due, resources, report)
            elif self._is_newly_edited(step):
                self._follow_edit(step, due)
            elif (noted := self._noted.get(step.path.name)) and noted.needs is None:
                noted.needs = self._needs(step)  # it was taken to be up to date
        self._save()
        return [step.path for step in due if step.write is not None and not step.is_cache]

    def _make(
        self, step: Step, due: Sequence[Step], resources: Resources, progress: Progress
    ) -> None:
        if step.write is None:
            self._remove(step)
            return
        with self._checkpoint(step) as folder:
            step.write(step.path, replace(resources, checkpoint=folder), progress)
        self._note(step, due, OutputRecord("", decisive(step.record)))

    def _follow_edit(self, step: Step, due: Sequence[Step]) -> None:
        if step.follow_edit is not None:
            step.follow_edit()
        self._note(step, due, replace(self._noted[step.path.name], edited=True))

    def _note(self, step: Step, due: Sequence[Step], output: OutputRecord) -> None:
        """Take a file as it now is, and with it any that it needs and may have amended."""
        for later in due:
            if step.path in later.needs and not later.is_costly:
                self._remove(later)  # or an interruption would leave it out of date
        self._noted[step.path.name] = output
        for path in (*_amended_by(step), step.path):
            self._checksums[path] = self._noted[path.name].checksum = checksum(path)
        output.needs = self._needs(step)
        self._save()

    def _remove(self, step: Step) -> None:
        remove(step.path)
        self._noted.pop(step.path.name, None)

    def _save(self) -> None:
        has_other_outputs = any(step.is_asked or step.path.exists() for step in self._steps[1:])
        entry = replace(identity(self._item), outputs=self._noted)
        before = Entry.read(self._item.base)
        if entry != before and (
            has_other_outputs or before.outputs
        ):  # lone labels hold their record
            entry.write(self._item.base)

    def _state(self, step: Step) -> State:
        path, name = step.path, step.path.name
        if self._is_unlisted(step) and (output := self._adopt(step)):
            self._noted[name] = output
            self._unlisted.add(path)
        state = state_of(path, self._noted.get(name), self._checksums.get(path))
        return State.MISSING if step.is_cache and state is not State.INTACT else state

    def _is_unlisted(self, step: Step) -> bool:
        """Whether the ledger lacks a file, or was interrupted before it could note the new one."""
        if step.path not in self._checksums or step.is_cache:
            return False
        if (noted := self._noted.get(step.path.name)) is None:
            return True
        if noted.checksum == self._checksums[step.path] or not is_labels(step.path):
            return False
        stated = OutputRecord.of_labels(step.path)
        is_as_asked = stated is not None and stated.record == decisive(step.record)
        return is_as_asked and bool(self._differences(step))

    def _adopt(self, step: Step) -> OutputRecord | None:
        """What to note of a file that the ledger lacks; None if this package did not write it."""
        path = step.path
        if is_labels(path):
            return OutputRecord.of_labels(path)
        if not looks_like_an_output(path):
            return None
        latest = path.stat().st_mtime + COPYING_SECONDS
        is_current = all(x.exists() and x.stat().st_mtime <= latest for x in step.needs)
        may_be_edited = path.suffix != ".png"  # an editor drops the mark of a picture
        return OutputRecord(self._checksums[path], {}, None if is_current else {}, may_be_edited)

    def _due(self, stale: Collection[Path] = ()) -> list[Step]:
        due: list[Step] = []
        changing: set[Path] = set()
        for step in self._steps:
            state = self._states[step.path]
            is_wanted = step.is_asked and step.write is not None
            if state is State.FOREIGN and is_wanted:
                raise FileExistsError(f"{step.path} exists and is no earlier result: rename it")
            if state is State.FOREIGN or (state is State.MISSING and not is_wanted):
                continue
            if state is State.EDITED and step.write is None:
                continue  # it no longer applies, but the user has worked on it
            if is_labels(step.path):
                check_labels_output(step.path, overwrite=True)
            is_current = state is not State.MISSING and self._is_current(step, changing)
            if self._policy.resume and is_current and step.path not in stale:
                if self._is_newly_edited(step):
                    changing |= {step.path, *_amended_by(step)}
                continue
            if state is not State.MISSING and step.write is not None:
                self._check_replaceable(step)
            due.append(step)
            changing |= {step.path, *_amended_by(step)}
        return due

    def _is_current(self, step: Step, changing: set[Path]) -> bool:
        """Whether it came from this record, and from the present state of what it needs."""
        if step.write is None or self._differences(step) or changing & set(step.needs):
            return False
        return self._noted[step.path.name].needs in (None, self._needs(step))

    def _differences(self, step: Step) -> list[str]:
        """The options and inputs that it was made with otherwise."""
        old, new = self._noted[step.path.name].record, decisive(step.record)
        return [] if old is None else [key for key in new | old if old.get(key) != new.get(key)]

    def _check_replaceable(self, step: Step) -> None:
        path, is_edited = step.path, self._states[step.path] is State.EDITED
        if self._policy.keep_edits and is_edited:
            raise FileExistsError(f"{path} has been edited, so it stays: to renew it, move it away")
        if self._policy.overwrite or step.is_cache:
            return
        differing = self._differences(step) if step.is_costly else []
        if differing:
            advice = f"was made with another {', '.join(differing)}; give another output folder"
        elif step.is_asked and not self._policy.resume:
            advice = "exists; add --resume to skip images that are done"
        elif is_edited:
            advice = "is out of date, and may have been edited; rename it"
        else:
            return
        raise FileExistsError(
            f"{path} {advice}, or pass --overwrite, which would discard {self._loss(step)}"
        )

    def _loss(self, step: Step) -> str:
        """What --overwrite would cost."""
        edited = [path.name for path, state in self._states.items() if state is State.EDITED]
        losses = []
        if step.is_costly and "source" in self._differences(step):
            losses.append("the results of the earlier image of this name")
        if edited:
            losses.append(f"your edits in {', '.join(edited)}")
        elif step.path in self._unlisted:
            losses.append("any edits in it")
        return " and ".join(losses) or "the earlier results"

    def _was_followed(self, step: Step) -> bool:
        noted = self._noted.get(step.path.name)
        return step.follow_edit is not None and noted is not None and noted.edited

    def _is_newly_edited(self, step: Step) -> bool:
        if self._states[step.path] is not State.EDITED:
            return False
        return self._noted[step.path.name].checksum != self._checksums[step.path]

    def _needs(self, step: Step) -> dict[str, str]:
        return {path.name: self._checksums.get(path, "") for path in step.needs}

    @contextmanager
    def _checkpoint(self, step: Step) -> Iterator[Path]:
        """A hidden folder for the tiles that are done. It outlives only an unfinished run."""
        base = self._item.base
        folder = base.with_name(f".{digest(base.name, step.path.name)[:8]}.tiles")
        of_this_run = folder / digest(decisive(step.record), self._needs(step))[:8]
        if folder.exists():
            remove_drafts(step.path)
            if not (self._policy.resume and of_this_run.exists()):
                shutil.rmtree(folder)
        yield of_this_run
        shutil.rmtree(folder, ignore_errors=True)


def _has_content(path: Path) -> bool:
    return path.is_dir() or (path.exists() and path.stat().st_size > 0)


def _amended_by(step: Step) -> Sequence[Path]:
    return step.needs if step.follow_edit else ()


def _effort(step: Step) -> int:
    return _COSTLY_EFFORT if step.is_costly else 1
