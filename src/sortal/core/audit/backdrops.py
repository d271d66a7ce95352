"""Discounting what many different pictures share: a rig, a form, a fixed camera's view.

Linked pictures form a family. If they are evidently not all one picture, their median is a
backdrop, and a link holds only if its two pictures also agree in how they depart from that.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet

from sortal.core.audit.alignment import blurred, refine
from sortal.core.audit.detail import NOISE, band, correlation, laid_over, levelled, toned_like
from sortal.core.audit.links import Bond, Link, grey_square, size_of
from sortal.core.features.feature_set import ExampleInfo
from sortal.core.scoring.splits import sample_rows

_LEAST_MEMBERS = 4
_MOST_VERSIONS = 12
"""More pictures than this in one frame and of one size come from a fixed camera."""
_MOST_IN_MEDIAN = 21
_LEAST_OWN_AGREEMENT = 0.4


def discount_backdrops(infos: list[ExampleInfo], links: list[Link]) -> Iterator[Link]:
    """The links. Those that rest on a backdrop are marked, and are no copies."""
    for family in _families(links):
        frames = _common_frame(family)
        if not _has_backdrop(infos, family, frames):
            yield from family
            continue
        holds = _own_agreements(infos, family, frames) >= _LEAST_OWN_AGREEMENT
        own = [link for link, held in zip(family, holds, strict=True) if held]
        # What is left may share a backdrop of its own: the same view by night.
        yield from own if holds.all() else discount_backdrops(infos, own)
        for link in (link for link, held in zip(family, holds, strict=True) if not held):
            weaker = Bond.MOMENT if link.differs else Bond.RETAKE
            yield replace(link, bond=max(link.bond, weaker), by_backdrop=True)


def _families(links: list[Link]) -> list[list[Link]]:
    joined = DisjointSet(row for link in links for row in (link.first, link.second))
    for link in links:
        joined.merge(link.first, link.second)
    families = defaultdict(list)
    for link in links:
        families[joined[link.first]].append(link)
    return list(families.values())


def _common_frame(family: list[Link]) -> dict[int, np.ndarray]:
    """For each member, the transform to it from the member with the most links."""
    steps = defaultdict(list)
    for link in family:
        steps[link.second].append((link.first, link.transform))
        steps[link.first].append((link.second, np.linalg.inv(link.transform)))
    reached = [max(steps, key=lambda row: len(steps[row]))]
    frames = {reached[0]: np.eye(3)}
    for row in reached:
        for other, transform in steps[row]:
            if other not in frames:
                frames[other] = transform @ frames[row]
                reached.append(other)
    return frames


def _has_backdrop(
    infos: list[ExampleInfo], family: list[Link], frames: dict[int, np.ndarray]
) -> bool:
    if len(frames) < _LEAST_MEMBERS:
        return False
    size = size_of(infos[next(iter(frames))])
    fixed = sum(
        size_of(infos[row]) == size and abs(frame - np.eye(3)).max() < 0.05
        for row, frame in frames.items()
    )
    differing = np.mean([link.differs for link in family])
    return bool(differing >= 0.25 or fixed > (_LEAST_MEMBERS if differing else _MOST_VERSIONS))


def _own_agreements(
    infos: list[ExampleInfo], family: list[Link], frames: dict[int, np.ndarray]
) -> np.ndarray:
    """For each link, the correlation of what the backdrop leaves unexplained."""
    backdrop = _backdrop(infos, frames)
    shared = band(backdrop)
    guide = levelled(shared)
    # The backdrop may be a little sharper or softer in a picture, or a little out of place.
    terms = np.stack([shared, *np.gradient(shared), ndimage.laplace(shared)])
    # What is left at its edges is mostly a misfit, which any two pictures may share.
    weights = 1 / np.sqrt(NOISE**2 + blurred(shared**2, 2.5))

    def departure(grey: np.ndarray, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        laid, inside = laid_over(grey, frame)
        if not inside.any():
            return laid, inside
        rest = band(laid - toned_like(backdrop, laid, inside)) * weights
        known = (terms * weights)[:, inside]
        amounts = np.linalg.solve(known @ known.T + np.eye(len(terms)), known @ rest[inside])
        return rest - np.tensordot(amounts, terms, 1) * weights, inside

    def agreement(link: Link) -> float:
        if link.bond == Bond.PATTERN:
            return 0
        first, second = grey_square(infos[link.first]), grey_square(infos[link.second])
        refined, fit = refine(levelled(band(second)), guide, frames[link.second], steps=2)
        frame = refined if fit > 0.5 else frames[link.second]
        ours, here = departure(first, link.transform @ frame)
        theirs, there = departure(second, frame)
        both = here & there
        # A long pan leaves the common frame, and then has no backdrop to discount.
        return correlation(ours[both], theirs[both]) if both.mean() > 0.2 else 1

    return np.array([agreement(link) for link in family])


def _backdrop(infos: list[ExampleInfo], frames: dict[int, np.ndarray]) -> np.ndarray:
    rows = list(frames)
    model = grey_square(infos[rows[0]])
    layers = []
    for place in sample_rows(len(rows), _MOST_IN_MEDIAN):
        laid, inside = laid_over(grey_square(infos[rows[place]]), frames[rows[place]])
        if inside.any():
            layers.append(toned_like(laid, model, inside))
    return np.asarray(np.median(layers or [model], axis=0), dtype=np.float32)
