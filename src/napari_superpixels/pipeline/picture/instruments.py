"""The names that microscopes and their programs give to files, and which of them a folder has."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .fields import (
    CHANNEL,
    USUAL_FORMS,
    WELL,
    WITHIN_IMAGE,
    Pattern,
    plain_stem,
    without_thumbnails,
)

# To add an instrument, add a line here and one of its names to tests/pipeline/test_instruments.py.
# A line is a pattern in which [square brackets] hold a part that may be left out, and the channel
# is one of `_CHANNEL_FORMS`. Of the lines that tell the most files apart, the first counts.
KNOWN_NAMES = (
    ("ImageXpress", "{plate}_t{time}_{well}_s{site}_w{channel}_z{z}"),
    ("ImageXpress", "[{plate}_]{well}[_s{site}][_w{channel}][_z{z}][_t{time}]"),
    ("ImageXpress", "[{plate}_]{well}[_s{site}][_t{time}][_z{z}][_w{channel}]"),
    ("MetaMorph", "[{plate}_]{well}[_s{site}]_w{channel}*"),
    ("MetaMorph", "{name}_w{channel}*_s{site}[_t{time}]"),
    ("MetaMorph", "{name}_w{channel}*_t{time}"),
    ("MetaMorph", "{name}_s{site}_w{channel}"),
    ("MetaMorph", "{name}_w{number_and_dye}"),
    ("IN Cell", "[{plate}_]{well}([fld {site} ]wv * - {dye}[ wix *][ z {z}][ time {time} - *])"),
    ("IN Cell", "[{plate}_]{well}([fld {site} ]wv {dye}[ z {z}][ time {time} - *])"),
    ("IN Cell", "[{plate}_]{well}(fld {site}[ z {z}][ time {time} - *])"),
    ("IN Cell", "[{plate}_]{well}_f{site}_c{channel}_x*_m*_z{z}_t{time}"),
    ("Yokogawa", "[{plate}_]{well}_T{time}F{site}L*A*Z{z}C{channel}"),
    ("Yokogawa", "W{position}F{site}T{time}Z{z}C{channel}"),
    ("Cytation", "[{plate}_]{well}_*_*_{site}[Z{z}]_{dye}_{time}"),
    ("Cytation", "[{plate}_]{well}_{step}_*_{site}[Z{z}]_{dye}_{time}"),
    ("Cytation", "[{plate}_]{well}ROI{roi}_*_*_{site}[Z{z}]_{dye}_{time}"),
    ("ScanR", "{well}--W*--P{site}--Z{z}--T{time}--{dye}"),
    ("ScanR", "*--W{position}--P{site}--Z{z}--T{time}--{dye}"),
    ("Operetta, Phenix", "{well}f{site}p{z}[rc*]-ch{channel}[sk{time}fk*fl*]"),
    ("Operetta, Phenix", "{well}f{site}p{z}-ch{channel}t{time}"),
    ("Cellomics", "[{plate}_]{well}f{site}d{channel}"),
    ("Leica", "{name}[_t{time}][_z{z}]_ch{channel}"),
    ("Micro-Manager", "img_channel{channel}_position{site}_time{time}_z{z}"),
    ("Several programs", "[{plate}_]{well}_s{site}[_t{time}][_z{z}]_c{channel}"),
    ("Several programs", "[{plate}_]{well}_f{site}[_t{time}][_z{z}]_c{channel}"),
    ("Fiji's Split Channels", "C{channel}-{name}"),
)

# In any other name, the channel is known by a mark. Each has the channel as its group.
_NUMBERED_CHANNEL = re.compile(r"(?<![a-z])ch(?:annel)?[ _-]?(\d{1,2})(?!\d)", re.IGNORECASE)
_DNA_STAIN = re.compile(r"(dapi|hoechst\d*|hoe|dna)", re.IGNORECASE)

_NUMBER, _WORD = r"\d+", r"[A-Za-z][A-Za-z0-9]*?"
_CHANNEL_FORMS = {
    "{channel}": _NUMBER,
    "{dye}": r"(?:(?! (?:z|time) \d).)+?",  # any text, up to IN Cell's slice or time
    "{number_and_dye}": r"\d[A-Za-z][^_]*",
}
_WELL = r"(?<![A-Za-z0-9])(?:r\d+c\d+|(?:A?[A-Z]|[a-p])(?: - |[_-])?\d{1,2})(?!\d)"
_TRIED_NAMES = 16


class _Candidate(NamedTuple):
    pattern: Pattern
    regex: re.Pattern[str]  # stricter than the pattern's, so that other names do not fit by chance

    @classmethod
    def of(cls, text: str, channel_form: str) -> "_Candidate":
        pattern = Pattern(text)
        forms = {WELL: _WELL, "step": r"-?\d+", "position": _NUMBER, CHANNEL: channel_form}
        return cls(pattern, pattern.regex(USUAL_FORMS | forms))


class _Fit(NamedTuple):
    """How a pattern reads some files."""

    pattern: Pattern
    files: int  # that it tells apart from all others
    joined: int  # files that share their image with another


def suggest_pattern(paths: Sequence[Path]) -> str | None:
    """A pattern for files that plainly are the channels, slices or frames of fewer images."""
    names = _names(paths)
    candidates = [*_known_candidates(), *_marked_candidates([stem for _, stem in names])]
    fits = [fit for fit in _fits(candidates, names) if 2 * fit.joined > len(names)]
    best = max(fits, key=lambda fit: (fit.files, WELL in fit.pattern.fields), default=None)
    return best.pattern.text if best else None


def known_pattern(paths: Sequence[Path]) -> Pattern | None:
    """The pattern of an instrument that fits all these names, whether or not it joins any."""
    names = _names(paths)
    fitting = (fit.pattern for fit in _fits(_known_candidates(), names) if fit.files == len(names))
    return next(fitting, None)


def _names(paths: Iterable[Path]) -> list[tuple[Path, str]]:
    return [(path.parent, plain_stem(path)) for path in without_thumbnails(paths)]


def _fits(candidates: Iterable[_Candidate], names: Sequence[tuple[Path, str]]) -> Iterator[_Fit]:
    sample = names[:: max(len(names) // _TRIED_NAMES, 1)]
    for pattern, regex in candidates:
        if not any(regex.fullmatch(stem) for _, stem in sample):
            continue
        shared = [field for field in pattern.fields if field not in WITHIN_IMAGE]
        planes = {
            (folder, tuple(found[field] for field in shared), found.groups())
            for folder, stem in names
            if (found := regex.fullmatch(stem)) and found.groupdict() == pattern.match_stem(stem)
        }
        sizes = Counter((folder, image) for folder, image, _ in planes)
        yield _Fit(pattern, len(planes), sum(size for size in sizes.values() if size > 1))


@cache
def _known_candidates() -> list[_Candidate]:
    candidates = []
    for _, line in KNOWN_NAMES:
        for text in _with_and_without_brackets(line):
            if text.removeprefix("{plate}_") != "{well}":  # which fits "a1" and "plant_B2"
                kind = next((kind for kind in _CHANNEL_FORMS if kind in text), "{channel}")
                pattern = text.replace(kind, "{channel}")
                candidates.append(_Candidate.of(pattern, _CHANNEL_FORMS[kind]))
    return candidates


def _with_and_without_brackets(line: str) -> Iterator[str]:
    """The patterns that a line of the table stands for, the fullest first."""
    parts = re.split(r"[\[\]]", line)
    choices = [(part, "") if number % 2 else (part,) for number, part in enumerate(parts)]
    return map("".join, itertools.product(*choices))


def _marked_candidates(stems: Sequence[str]) -> Iterator[_Candidate]:
    """Patterns made from the first name with a mark of its channel, the most literal first."""
    for mark, form in ((_NUMBERED_CHANNEL, _NUMBER), (_DNA_STAIN, _WORD)):
        found = next(filter(None, map(mark.search, stems)), None)
        if found is None or found[0] == found.string or re.search(r"[{}*]", found.string):
            continue
        stem = found.string
        channel = stem[found.start() : found.start(1)] + "{channel}"
        after = stem[found.end(1) :]
        tails = (after, after[:1] + "{rest}")
        for head, tail in itertools.product(_heads(stem[: found.start()]), tails):
            yield _Candidate.of(head + channel + tail, form)


def _heads(text: str) -> Iterator[str]:
    """Patterns for the start of a name: with its well and site, as one field, or word by word."""
    with_well = re.sub(_WELL, "{well}", text, count=1)
    yield re.sub(r"([\W_](?:s|site|f|field))\d+", r"\1{site}", with_well, count=1)
    lead_in = re.split(r"[^\W_](?=[\W_])|\d", text)[-1]  # the "_" of "egg_", or the "hr" of "16hr"
    yield "{name}" + lead_in
    numbers = itertools.count(1)
    yield re.sub(r"[^\W_]+", lambda _: f"{{part{next(numbers)}}}", text)
