"""Training and evaluating."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sortal.core.api.calls import Call
from sortal.core.api.prediction import load
from sortal.core.api.publishing import Run
from sortal.core.api.run import data_options, finish_run, read_and_tell
from sortal.core.cluster import on_cluster
from sortal.core.data.arrays import read_values
from sortal.core.data.tasks import PIXEL_STEPS
from sortal.core.errors import SortalError
from sortal.core.files import PathLike
from sortal.core.lazy import resolve
from sortal.core.methods.base import Workspace
from sortal.core.methods.neural import NetworkMethod
from sortal.core.methods.registry import (
    DEFAULT_METHODS,
    METHODS,
    choose_method,
    default_method,
    entry_for,
)
from sortal.core.model.model import Model
from sortal.core.runs.classifier import Screening
from sortal.core.runs.evaluating import evaluate_job
from sortal.core.runs.folder import open_run_folder
from sortal.core.runs.jobs import train_job
from sortal.core.settings import describe_settings

DEFAULT_RECALL = 0.95
EVALUATORS = {b"SQLite format 3": "domains.identity.biometrics:evaluate_gallery"}
"""What scores a file that is not a model, by how the file starts."""


def train(
    data: Any,
    labels: Any = None,
    *,
    out: PathLike = "sortal-run",
    method: Any = None,
    effort: str = "fast",
    budget: float | None = None,
    settings: Mapping[str, Any] | None = None,
    groups: Any = None,
    positive: str | None = None,
    recall: float | None = None,
    weights: PathLike | None = None,
    cluster: str | None = None,
    pictures: bool = True,
    **options: Any,
) -> Run:
    """Audit labelled data, train and score a classifier, and write the run to `out`.

    `data` is a folder, zip archive, table, .npz file or data frame; or a list or array of paths,
    images or signals, with `labels` and perhaps `groups`. `options` are those of `DataOptions`.
    `effort="best"` spends minutes on a lower error, and up to `budget` seconds.
    With two classes, `positive` and `recall` set the threshold. `weights` is a folder of
    pretrained weights. `pictures=False` keeps examples out of the report.
    """
    call = Call("train", locals())
    if recall is not None and positive is None:
        raise SortalError("--recall needs --positive, the class that must be found.")
    given = {"--method": method, "--budget": budget, "--positive": positive, "--cluster": cluster}
    own_settings = dict(settings or {})
    method, settings = _with_effort(method, dict(settings or {}), effort, budget)
    screening = None
    if positive is not None:
        screening = Screening(str(positive), DEFAULT_RECALL if recall is None else recall)
    chosen = data_options(options)
    dataset = read_and_tell(data, chosen, labels, groups, takes_pixels=True)
    if dataset.pixel_classes:
        if idle := [flag for flag, value in given.items() if value is not None]:
            raise SortalError(f"{idle[0]} is not for a class per pixel. Leave it out.")
        job = partial(resolve(PIXEL_STEPS["train"]), dataset, chosen, effort, own_settings)
    else:
        method = default_method(dataset, settings) if method is None else method
        named_method = choose_method(method, settings, dataset.kind)
        job = partial(train_job, dataset, chosen, named_method, screening)
    with open_run_folder(out, call.command) as folder, on_cluster(cluster):
        workspace = Workspace(Path(weights) if weights else None, folder.path)
        record, model = job(workspace)
        return finish_run(call, record, model, folder, pictures=pictures)


def _with_effort(
    method: Any, settings: dict[str, Any], effort: str, budget: float | None
) -> tuple[Any, dict[str, Any]]:
    if effort not in ("fast", "best"):
        raise SortalError(f"--effort is {effort!r}; choose fast or best.")
    if effort == "best":
        if method not in (None, "best", "auto", *DEFAULT_METHODS.values()):
            raise SortalError("--effort best chooses the method itself. Leave out one of the two.")
        method = "best"
    if budget is not None and method != "best":
        raise SortalError("--budget bounds --effort best. Add that, or leave the budget out.")
    return method, settings if budget is None else settings | {"budget": budget}


def methods(*names: str) -> str:
    """Every method, or the named ones, with its paper and its settings."""
    lines = []
    for name in names or METHODS:
        entry = entry_for(name)
        needs = "; needs the torch extra" if isinstance(entry.method, NetworkMethod) else ""
        lines += [
            f"{name}: {entry.about}",
            f"  {entry.paper}; {' or '.join(entry.method.kinds)}s{needs}",
        ]
        lines += [
            f"    {f'{k}={v}':<28} {about}".rstrip()
            for k, v, about in describe_settings(entry.method)
        ]
        lines.append("")
    return "\n".join(lines).rstrip()


def evaluate(
    model: Model | PathLike,
    data: Any,
    labels: Any = None,
    *,
    out: PathLike = "sortal-evaluation",
    groups: Any = None,
    pictures: bool = True,
    new_subjects: bool = False,
    false_accept_rate: float | None = None,
    **options: Any,
) -> Run:
    """Score a model on labelled data: on its test part if it has one, else on all of it.

    Examples that the model learnt, their copies and their subjects are left out of the score.
    `new_subjects` says that patients or records are others, though they have learnt ones' names.

    A gallery is scored on pictures of enrolled people and of strangers.
    """
    call = Call("evaluate", locals())
    chosen = data_options(options)
    if place := _evaluator_of(model):
        if new_subjects:
            raise SortalError("--new-subjects is for a model, not for a gallery.")
        run: Run = resolve(place)(
            call, model, data, labels, chosen, out, pictures, false_accept_rate
        )
        return run
    if false_accept_rate is not None:
        raise SortalError("--false-accept-rate is for a gallery, not for a model.")
    loaded = load(model)
    dataset = read_and_tell(data, chosen, labels, groups, loaded, takes_pixels=True)
    with open_run_folder(out, call.command) as folder:
        job = resolve(PIXEL_STEPS["evaluate"]) if loaded.card.maps_pixels else evaluate_job
        record = job(loaded, dataset, chosen, new_subjects=new_subjects)
        return finish_run(call, record, loaded.serialized, folder, pictures=pictures)


def _evaluator_of(model: Model | PathLike) -> str | None:
    if isinstance(model, Model) or not (path := Path(model).expanduser()).is_file():
        return None
    with suppress(OSError), path.open("rb") as file:
        start = file.read(32)
        return next((place for mark, place in EVALUATORS.items() if start.startswith(mark)), None)
    return None


def demo(out: PathLike = "sortal-demo", weights: PathLike | None = None) -> Run:
    """Train on the handwritten digits that scikit-learn ships (Alpaydin and Kaynak 1998)."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    dataset = read_values((digits.images * 255 / 16).astype("uint8"), digits.target)
    named = replace(dataset, title="Handwritten digits", layout="scikit-learn's 8 × 8 digits")
    return train(named, out=out, weights=weights)
