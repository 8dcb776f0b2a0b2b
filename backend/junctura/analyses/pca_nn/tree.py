"""Splitting the classes of `pca-nn` again, for as long as they part into reliable groups."""

from collections.abc import Iterator
from dataclasses import dataclass

from junctura.analyses.pca_nn.figures import CLASS_NAMES
from junctura.analyses.pca_nn.split import Split, split_rows
from junctura.analyses.pca_nn.summary import doubt_of, is_reliable
from junctura.core.errors import InputError
from junctura.core.progress import Progress, subprogress


@dataclass(frozen=True)
class Node:
    # Such as `B/A`; empty for all the traces.
    path: str
    # None for a class that stays whole.
    split: Split | None
    # How it was split, or why not.
    verdict: str

    @property
    def children(self) -> list[str]:
        return [f"{self.path}/{name}".lstrip("/") for name in CLASS_NAMES] if self.split else []


def grow(first: Split, progress: Progress) -> list[Node]:
    """Parents come before their children. The first split always stands, whatever it shows."""
    root = Node("", first, _flaw(first) or _groups(first))
    stop = "not tried: the first split shows no reliable groups" if _flaw(first) else None
    return list(_with_descendants(root, first.parameters.depth - 1, stop, progress))


def _with_descendants(
    node: Node, levels: int, stop: str | None, progress: Progress
) -> Iterator[Node]:
    yield node
    if node.split is None:
        return
    # A component's number means something else in each class.
    parameters = node.split.parameters.model_copy(update={"component": "auto"})
    for place, (path, members) in enumerate(zip(node.children, node.split.members, strict=True)):
        if stop or not levels:
            yield Node(path, None, stop or "not tried: at the `depth` asked for")
            continue
        own = subprogress(progress, place / 2, (place + 1) / 2)
        own(0, f"Splitting class {path}")
        try:
            split = split_rows(node.split.scan, members, parameters)
        except InputError:
            yield Node(path, None, "too few different traces to split")
            continue
        flaw = _flaw(split)
        child = Node(path, None if flaw else split, flaw or _groups(split))
        yield from _with_descendants(child, levels - 1, None, own)


def _flaw(split: Split) -> str | None:
    if doubt := doubt_of(split):
        return doubt
    if split.chosen.confounding.is_strong:
        return f"follows {split.chosen.confounding.name}"
    if not split.chosen.has_two_groups:
        return "one continuum"
    return None if is_reliable(split) else "two groups that the network does not tell apart"


def _groups(split: Split) -> str:
    chosen = split.chosen
    return f"two groups on component {chosen.component} (stability {chosen.stability:.2f})"
