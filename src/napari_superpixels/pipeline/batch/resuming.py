"""The one rule for which of an image's outputs are out of date, and which may be replaced."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ...core.progress import Progress, stage
from ...files import check_labels_output
from ...files.atomic import remove_drafts
from ..job import Step, decisive
from ..run import Resources
from .inputs import Item
from .receipts import (
    Receipt,
    Receipts,
    State,
    checksum,
    digest,
    is_labels,
    looks_like_an_output,
    stored_record,
)

_COPYING = 60  # seconds, by which the dates of files that were copied together may differ
_COSTLY_EFFORT = 4  # times that of another step, for the progress


@dataclass(frozen=True)
class Policy:
    """What to do about outputs that exist."""

    overwrite: bool = False
    resume: bool = False
    keep_edits: bool = False  # even with `overwrite`


class Outputs:
    """Those of one image, as they are and as its steps would make them."""

    def __init__(self, item: Item, steps: Sequence[Step], policy: Policy) -> None:
        self._item, self._steps, self._policy = item, steps, policy
        self._receipts = Receipts.read(item.labels)
        self._checksums = {step.path: checksum(step.path) for step in steps if step.path.exists()}
        self._states: dict[Path, State] = {}
        for step in steps:
            self._states[step.path] = self._state(step)

    def update(self, resources: Resources, progress: Progress) -> list[Path]:
        """Make what is due, and list it. If a file is in the way, FileExistsError comes first."""
        due = self._due()
        if amended := [x for step in due if self._was_followed(step) for x in step.needs]:
            due = self._due(amended)  # they hold a correction that is now discarded
        efforts = [
            (step in due) * (_COSTLY_EFFORT if step.is_costly else 1) for step in self._steps
        ]
        before = Receipts.read(self._item.labels)
        for number, step in enumerate(self._steps):
            if step in due and step.write is not None:
                start, stop = (sum(efforts[:n]) / sum(efforts) for n in (number, number + 1))
                with self._checkpoint(step) as folder:
                    own = replace(resources, checkpoint=folder)
                    step.write(step.path, own, stage(progress, start, stop))
                self._note(step, edited=False)
                self._save()
                for later in due:  # or an interruption would leave them out of date
                    if step.path in later.needs and not later.is_costly:
                        _remove(later.path)
            elif step in due:
                _remove(step.path)
                self._receipts.files.pop(step.path.name, None)
            elif self._is_newly_edited(step):
                self._follow_edit(step)
            elif step.is_costly and self._receipt(step) is None and step.path.exists():
                self._note(step, edited=False)
        if self._identified() != before:
            self._save()
        return [step.path for step in due if step.write is not None and not step.is_cache]

    def _state(self, step: Step) -> State:
        path, receipt = step.path, self._receipt(step)
        if not path.exists() or (path.is_file() and not path.stat().st_size):
            return State.MISSING
        if receipt and receipt["checksum"] == self._checksums[path]:
            return State.EDITED if receipt["edited"] else State.INTACT
        if step.is_cache:
            return State.UNSURE
        if looks_like_an_output(path):
            unnoted = (
                State.INTACT if path.suffix == ".png" else State.UNSURE
            )  # editors drop its mark
            return State.EDITED if receipt or self._is_younger(step) else unnoted
        # Other programs drop the record of labels that they save; and 0.2.0 marked no picture.
        needed = [self._states[each] for each in step.needs]
        has_company = bool(needed) and not {State.MISSING, State.FOREIGN} & set(needed)
        if is_labels(path) and (receipt or (has_company and step.follow_edit)):
            return State.EDITED if has_company or not needed else State.FOREIGN
        if path.suffix == ".png" and has_company and not receipt:
            made_by = (stored_record(step.needs[0]) or {}).get("software_version", "")
            return State.INTACT if made_by in ("0.1.0", "0.2.0") else State.FOREIGN
        return State.FOREIGN

    def _is_younger(self, step: Step) -> bool:
        """Whether labels with no receipt were saved well after the rows that came from them."""
        rows = [x.path for x in self._steps if x.is_cache and x.path.exists()]
        saved = step.path.stat().st_mtime
        return bool(step.follow_edit) and any(saved > x.stat().st_mtime + _COPYING for x in rows)

    def _due(self, spoilt: Sequence[Path] = ()) -> list[Step]:
        due: list[Step] = []
        changing: set[Path] = set()
        for step in self._steps:
            state = self._states[step.path]
            if state is State.FOREIGN and step.is_asked and step.write is not None:
                raise FileExistsError(f"{step.path} exists and is no earlier result: rename it")
            if state is State.FOREIGN or (
                state is State.MISSING and not (step.is_asked and step.write)
            ):
                continue
            if is_labels(step.path):
                check_labels_output(step.path, overwrite=True)
            if state is not State.MISSING and step.write is not None:
                differing = self._differences(step) if step.is_costly else []
                is_stale = differing or changing & set(step.needs) or not self._is_current(step)
                if self._policy.resume and not is_stale and step.path not in spoilt:
                    changing |= {step.path} if self._is_newly_edited(step) else set()
                    continue
                self._check_replaceable(step, differing)
            elif state is not State.MISSING and state is not State.INTACT:
                continue  # no longer wanted, but the user may have worked on it
            due.append(step)
            changing.add(step.path)
        return due

    def _check_replaceable(self, step: Step, differing: list[str]) -> None:
        state, path = self._states[step.path], step.path
        if self._policy.keep_edits and state is State.EDITED and not step.is_cache:
            raise FileExistsError(f"{path} has been edited, so it stays: to renew it, move it away")
        if self._policy.overwrite or step.is_cache:
            return
        if differing and self._policy.resume:
            fault = f"was made with another {', '.join(differing)}; add --overwrite to replace it"
        elif step.is_asked and not self._policy.resume:
            fault = "exists; add --resume to skip images that are done, or pass --overwrite"
        elif state is State.INTACT or (state is State.UNSURE and step.is_costly):
            return
        else:
            verb = "has been" if state is State.EDITED else "may have been"
            fault = f"is out of date, and {verb} edited; rename it, or add --overwrite"
        edited = [x.name for x, own in self._states.items() if own is State.EDITED]
        loss = f"your edits in {', '.join(edited)}" if edited else "any edits in it"
        intact = not edited and state is State.INTACT
        raise FileExistsError(f"{path} {fault}" + f", which would discard {loss}" * (not intact))

    def _differences(self, step: Step) -> list[str]:
        """What the record in costly labels has otherwise. Without one, their receipt tells."""
        if (stored := stored_record(step.path)) is None:
            receipt = self._receipt(step)
            is_same = receipt is None or receipt["basis"].startswith(digest(decisive(step.record)))
            return [] if is_same else ["image or option"]
        if stored["format_version"] == 1 and step.compare_version_1 is not None:
            return step.compare_version_1(stored["options"])
        old, new = decisive(stored["options"]), decisive(step.record)
        return [key for key in new | old if old.get(key) != new.get(key)]

    def _is_current(self, step: Step) -> bool:
        """Whether it came from this record, and from the present state of what it needs."""
        if (receipt := self._receipt(step)) is not None:
            is_whole = not step.is_cache or self._states[step.path] is State.INTACT
            return is_whole and receipt["basis"] == self._basis(step)
        if step.is_costly:
            return True
        made, is_unsure = step.path.stat().st_mtime, self._states[step.path] is State.UNSURE
        is_late = all(x.exists() and x.stat().st_mtime <= made + _COPYING for x in step.needs)
        return is_unsure and is_late and not (step.record or step.is_cache)

    def _was_followed(self, step: Step) -> bool:
        receipt = self._receipt(step)
        return step.follow_edit is not None and receipt is not None and receipt["edited"]

    def _is_newly_edited(self, step: Step) -> bool:
        receipt = self._receipt(step)
        is_noted = receipt is not None and receipt["checksum"] == self._checksums.get(step.path)
        return self._states[step.path] is State.EDITED and not is_noted

    def _follow_edit(self, step: Step) -> None:
        if step.follow_edit is not None:
            step.follow_edit()
        self._note(step, edited=True)

    def _receipt(self, step: Step) -> Receipt | None:
        return self._receipts.files.get(step.path.name)

    def _basis(self, step: Step) -> str:
        return digest(decisive(step.record)) + digest([self._checksums.get(x) for x in step.needs])

    def _note(self, step: Step, edited: bool) -> None:
        """Take a file as it now is, and with it any that it needs and may have amended."""
        for path in (*(step.needs if step.follow_edit else ()), step.path):
            self._checksums[path] = checksum(path)
            if path.name in self._receipts.files:
                self._receipts.files[path.name]["checksum"] = self._checksums[path]
        receipt = Receipt(
            checksum=self._checksums[step.path], basis=self._basis(step), edited=edited
        )
        self._receipts.files[step.path.name] = receipt

    def _identified(self) -> Receipts:
        item = self._item
        return Receipts(
            item.name, item.series_name, item.place, item.first_file, self._receipts.files
        )

    def _save(self) -> None:
        if any(step.is_asked or step.path.exists() for step in self._steps[1:]):
            self._identified().write(self._item.labels)  # lone labels hold all in their record

    @contextmanager
    def _checkpoint(self, step: Step) -> Iterator[Path]:
        """A hidden folder for the tiles that are done. It outlives only an unfinished run."""
        base = self._item.base
        folder = base.with_name(f".{step.path.name}.{base.name[-40:]}.tiles")
        if folder.exists():
            remove_drafts(step.path)
            if not (self._policy.resume and (folder / self._basis(step)).exists()):
                shutil.rmtree(folder)
        yield folder / self._basis(step)
        shutil.rmtree(folder, ignore_errors=True)


def _remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
