"""What a check reports."""

from dataclasses import dataclass

COLUMNS = ("check", "path", "related", "detail")

ADVICE = {
    "unreadable": ("Unreadable files", "They were left out."),
    "shortcut": (
        "Shortcuts",
        "A model may learn this instead of the subject. Save and collect all classes alike.",
    ),
    "copy_across_splits": (
        "Copies across splits",
        "Training has a copy of each of these, so they are left out of a test part's score.",
    ),
    "group_across_splits": (
        "Groups across splits",
        "Training has these subjects too, so they are left out of a test part's score.",
    ),
    "conflicting_labels": ("Copies with different labels", "At most one of the labels is right."),
    "wrong_label": (
        "Likely wrong labels",
        "A model that never saw them disagrees, most strongly first. Look at each.",
    ),
    "exact_copy": ("Exact copies", "Each set of copies stays on one side of every split made."),
    "near_copy": (
        "Near copies",
        "Resized, turned, cropped or recoloured. Each set stays on one side of every split made.",
    ),
    "overlap": (
        "Overlapping signals",
        "They were cut from one recording, which stays on one side of every split made.",
    ),
    "same_moment": (
        "Shots of one moment",
        "Not copies, but nearly the same view. They stay on one side of every split made, "
        "unless they are most of a class.",
    ),
    "look_alikes": (
        "Look-alikes that were split",
        "They flatter the score. Add pictures from other occasions; or, if they share a site, "
        "a session or a subject, name that with --group.",
    ),
    "outlier": ("Outliers", "They are unlike the rest, and may not belong."),
    "blank": ("Blank pictures", "They show nothing to learn from."),
    "dark": ("Dark pictures", "They may show too little to learn from."),
    "blurred": ("Blurred pictures", "They are much less sharp than the rest."),
    "imbalance": ("Uneven classes", "Go by balanced accuracy, and by each class's recall."),
}
"""Each check's heading and what to do about it, the gravest first."""


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    path: str
    """The example's name; empty for a finding about the whole data."""
    related: tuple[str, ...]
    detail: str

    def as_row(self) -> tuple[str, str, str, str]:
        return self.check, self.path, ";".join(self.related), self.detail
