"""What became of each file, in a form that later files can add to, and its wording."""

from collections import defaultdict
from collections.abc import Sequence

from pydantic import BaseModel

from junctura.core.notes import Note
from junctura.core.reading import FileReport, ReadReport
from junctura.traces.io.inference.unit_detection import UnitProof
from junctura.traces.io.options import ReadOptions

LISTED = 5
_MAX_NOTES = 30


class Account(BaseModel):
    files: list[FileReport] = []
    # Each with its file.
    notes: list[tuple[str, Note]] = []
    # Those whose traces follow one another from start to end, so that their tail reads alone.
    sequential_files: list[str] = []
    # For each setting, the folders in which each value was found.
    detected: dict[str, dict[str, list[str]]] = {}
    # The least and the greatest step in nm, if any, by its origin and its folder.
    steps_nm: list[tuple[str, str, list[float]]] = []
    # By folder and unit.
    unit_proofs: dict[str, dict[str, UnitProof]] = {}
    # Read options that one file stated for the rest of its folder.
    folder_settings: dict[str, dict[str, float]] = {}
    self_contained: bool = False
    # Any file may bear on any other, as in calibrating the distance or sorting out a bias channel.
    needs_all: bool = False

    def joined(
        self,
        later: "Account",
        files: list[FileReport],
        notes: list[tuple[str, Note]],
        sequential: list[str],
    ) -> "Account":
        detected = {name: dict(values) for name, values in self.detected.items()}
        for name, values in later.detected.items():
            for text, folders in values.items():
                known = detected.setdefault(name, {}).get(text, [])
                detected[name][text] = list(dict.fromkeys([*known, *folders]))
        steps: dict[tuple[str, str], list[float]] = defaultdict(list)
        for origin, folder, ends in [*self.steps_nm, *later.steps_nm]:
            steps[origin, folder] += ends
        return Account(
            files=files,
            notes=notes,
            sequential_files=sequential,
            detected=detected,
            steps_nm=[(*key, ends and [min(ends), max(ends)]) for key, ends in steps.items()],
            folder_settings=self.folder_settings | later.folder_settings,
            unit_proofs=self.unit_proofs | later.unit_proofs,
            self_contained=self.self_contained and later.self_contained,
        )

    def report(self, options: ReadOptions) -> ReadReport:
        detected = self.detected | ({"distance": self._distances()} if self.steps_nm else {})
        return ReadReport(
            files=self.files,
            detected={name: _summary(values) for name, values in detected.items()},
            tagged_notes=_grouped(self.notes) + self._unmatched_folders(options),
            self_contained=self.self_contained,
        )

    def _distances(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = defaultdict(list)
        for origin, folder, ends_nm in self.steps_nm:
            if ends := dict.fromkeys(f"{step:.3g}" for step in ends_nm):
                text = f"{' to '.join(ends)} nm a sample, {origin}"
            else:
                remedy = origin if "`" in origin else "set `step_nm`"
                text = f"none, so plots are in samples ({remedy})"
            found[text] += [folder] * (folder not in found[text])
        return found

    def _unmatched_folders(self, options: ReadOptions) -> list[Note]:
        if not options.folders:
            return []
        matched = {key for file in self.files for key in options.folders_of(file.name)}
        return [
            Note("unused_options", f"No file lies under `{key}`, so its options were not used.")
            for key in options.folders
            if key not in matched
        ]


def _summary(values: dict[str, list[str]]) -> str:
    if len(values) == 1:
        return next(iter(values))
    texts = [
        f"{text} [{_listed([f or '.' for f in folders], 2)}]" for text, folders in values.items()
    ]
    return "; ".join(texts[:12]) + ("; …" if len(texts) > 12 else "")


def _listed(names: Sequence[str], most: int = LISTED) -> str:
    return ", ".join(names[:most]) + (
        f" and {len(names) - most:,} more" if len(names) > most else ""
    )


def _grouped(notes: list[tuple[str, Note]]) -> list[Note]:
    """Each distinct note once, led by the names of its files."""
    files = defaultdict(list)
    for name, note in dict.fromkeys(notes):
        files[note].append(name)
    grouped = [note.about(_listed(names)) for note, names in files.items()]
    if (excess := len(grouped) - _MAX_NOTES) > 0:
        grouped[_MAX_NOTES:] = [Note("more_notes", f"There are {excess:,} more such notes.")]
    return grouped
