"""Comparing, tuning and reproducing."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from sortal.core.api.calls import Call
from sortal.core.api.publishing import Run
from sortal.core.api.run import data_options, finish_run, read_and_tell
from sortal.core.cluster import on_cluster
from sortal.core.data.dataset import Dataset, Kind
from sortal.core.data.options import DataOptions
from sortal.core.errors import SortalError, count
from sortal.core.files import PathLike, display_name
from sortal.core.methods.registry import choose_method, default_method
from sortal.core.methods.spaces import read_space
from sortal.core.runs.folder import RunFolder, open_run_folder
from sortal.core.runs.jobs import train_learner
from sortal.core.settings import settings_of
from sortal.core.workers import log
from sortal.domains.studies import study_views as views
from sortal.domains.studies.comparison import Comparison
from sortal.domains.studies.declarations import DECLARATIONS
from sortal.domains.studies.outside import read_outside
from sortal.domains.studies.reproduction import Reproduction, Shortening
from sortal.domains.studies.search import Search, describe, winner
from sortal.domains.studies.study import Candidate, Study
from sortal.domains.studies.study_outputs import finish_study

_SEEDS_FOR_ONE_FOLD = 3


@contextmanager
def _open_study(
    call: Call,
    dataset: Dataset,
    options: DataOptions,
    out: PathLike,
    weights: PathLike | None,
    cluster: str | None,
) -> Iterator[tuple[Study, RunFolder]]:
    with open_run_folder(out, call.command) as folder, on_cluster(cluster):
        yield Study(dataset, options, Path(weights) if weights else None, folder.path), folder


def compare(
    data: Any,
    labels: Any = None,
    *,
    methods: str | Sequence[Any] | Mapping[str, Any],
    out: PathLike = "sortal-comparison",
    settings: Mapping[str, Any] | None = None,
    seeds: int | None = None,
    groups: Any = None,
    weights: PathLike | None = None,
    cluster: str | None = None,
    **options: Any,
) -> Run:
    """Score methods on identical folds, and test their differences.

    A method is 'NAME', 'NAME:SETTING=VALUE:...', a (name or module, settings) pair, or a CSV file
    of another tool's predictions. A mapping gives them titles. `settings` go to each method that
    has them.
    """
    call = Call("compare", locals())
    chosen = data_options(options)
    dataset = read_and_tell(data, chosen, labels, groups)
    entries = _read_methods(methods, settings or {}, dataset.kind)
    with _open_study(call, dataset, chosen, out, weights, cluster) as (study, folder):
        plan = study.plan()
        outside = [
            replace(read_outside(one, study.dataset.names, plan), title=title)
            for title, one in entries.items()
            if isinstance(one, Path)
        ]
        candidates = [one for one in entries.values() if isinstance(one, Candidate)]
        seeds = seeds or (1 if plan.refits else _SEEDS_FOR_ONE_FOLD)
        has_networks = any(one.stochastic for one in candidates)
        repeated = f"; networks were trained with {count(seeds, 'seed')}" if has_networks else ""
        comparison = Comparison(
            [*study.run(candidates, plan, seeds, weigh=True), *outside], plan.protocol + repeated
        )
        tables = [views.ranking(comparison), views.pair_tests(comparison)]
        lines = [*comparison.verdict(), f"The protocol was {comparison.protocol}."]
        return finish_study(
            call,
            folder,
            study,
            comparison,
            f"Methods on {dataset.title}",
            lines,
            tables,
            tables[0].plain(),
        )


def _read_methods(given: Any, shared: Mapping[str, Any], kind: Kind) -> dict[str, Candidate | Path]:
    listed = (
        [one.strip() for one in given.split(",") if one.strip()]
        if isinstance(given, str)
        else given
    )
    titled = listed.items() if isinstance(listed, Mapping) else [(None, one) for one in listed]
    entries: dict[str, Candidate | Path] = {}
    unused = set(shared)
    for title, one in titled:
        entry: Candidate | Path
        if isinstance(one, str | Path) and str(one).lower().endswith((".csv", ".tsv", ".xlsx")):
            title, entry = title or display_name(one), Path(one)
        else:
            method, own = (
                _split_method(one)
                if isinstance(one, str)
                else one
                if isinstance(one, tuple)
                else (one, {})
            )
            name, defaults = choose_method(method, {}, kind)
            common = {key: value for key, value in shared.items() if key in settings_of(defaults)}
            unused -= set(common)
            title = title or (f"{name} {describe(own)}" if own else name)
            entry = Candidate(title, *choose_method(method, {**common, **own}, kind))
        if entries.setdefault(title, entry) is not entry:
            raise SortalError(f"--methods names {title} twice.")
    if unused or not entries:
        raise SortalError(
            f"No method in --methods has the setting {unused.pop()!r}."
            if entries
            else "--methods is empty."
        )
    return entries


def _split_method(text: str) -> tuple[str, dict[str, str]]:
    name, *pairs = text.split(":")
    if not all("=" in pair for pair in pairs):
        raise SortalError(
            f"Cannot read the method {text!r}. Write NAME:SETTING=VALUE, with + between a "
            "list's values."
        )
    return name, dict(pair.split("=", 1) for pair in pairs)


def tune(
    data: Any,
    labels: Any = None,
    *,
    out: PathLike = "sortal-tuning",
    method: Any = None,
    settings: Mapping[str, Any] | None = None,
    space: Mapping[str, Any] | PathLike | None = None,
    search: str = "optuna",
    trials: int = 20,
    budget: float | None = None,
    metric: str = "accuracy",
    groups: Any = None,
    weights: PathLike | None = None,
    cluster: str | None = None,
    pictures: bool = True,
    **options: Any,
) -> Run:
    """Search a method's settings; then train the winner, and score it on rows the search never saw.

    `settings` stay fixed. `budget` is in seconds; no trial is begun after it.
    """
    call = Call("tune", locals())
    chosen = data_options(options)
    dataset = read_and_tell(data, chosen, labels, groups)
    given = read_space(space) if space else {}
    method = default_method(dataset, [*(settings or {}), *given]) if method is None else method
    name, defaults = choose_method(method, settings or {}, dataset.kind)
    usual = {key: values for key, values in defaults.space().items() if key not in (settings or {})}
    searching = Search(given or usual, search, trials, budget, metric, chosen.folds)
    searching.check(base := Candidate(name, name, defaults))
    with _open_study(call, dataset, chosen, out, weights, cluster) as (study, folder):
        plan = study.plan(holdout=True, folds=5)
        attempts = searching.run(study, base, plan)
        best = winner(attempts)
        learner = best.candidate.method.prepare(study.dataset, study.workspace)
        record, model = train_learner(
            learner, (name, best.candidate.method), chosen, None, (study.audit, plan)
        )
        note = (
            f"Best of {count(len(attempts), 'trial')}: {describe(best.settings)}. The search "
            "never saw the scored rows."
        )
        record = replace(
            record,
            feature_set=study.feature_set,
            notes=[note, *record.notes],
            choices={**best.settings, **record.choices},
        )
        return finish_run(
            call,
            record,
            model,
            folder,
            pictures=pictures,
            tables=[views.trial_table(attempts, metric)],
        )


def reproduce(
    paper: str,
    data: Any,
    *,
    out: PathLike = "sortal-reproduction",
    quick: bool = False,
    settings: Mapping[str, Any] | None = None,
    seeds: int = 1,
    weights: PathLike | None = None,
    cluster: str | None = None,
    **options: Any,
) -> Run:
    """Run one of the five papers' experiments on this data. `quick` shortens it, and says so."""
    call = Call("reproduce", locals())
    if paper not in DECLARATIONS:
        raise SortalError(f"There is no paper {paper!r}. Choose from {', '.join(DECLARATIONS)}.")
    chosen, short = data_options(options), Shortening()
    dataset = read_and_tell(data, chosen, None, None)
    whole = Reproduction(DECLARATIONS[paper], settings or {}, None, seeds)
    shortened = replace(whole, shortening=short)
    minutes = [
        one.seconds(size, dataset.kind) / 60
        for one, size in ((whole, len(dataset)), (shortened, min(len(dataset), short.examples)))
    ]
    log.warning(
        "In full this takes roughly %.0f minutes, and with --quick %.0f; twice that if groups make "
        "the leak-proof split another one. A stopped run resumes.",
        *(max(1, one) for one in minutes),
    )
    reproduction, dataset = (shortened, short.sample(dataset)) if quick else (whole, dataset)
    with _open_study(call, dataset, chosen, out, weights, cluster) as (study, folder):
        theirs, honest = reproduction.run(study)
        claims = reproduction.claims(honest)
        tables = [
            views.beside_the_paper(whole.declaration, theirs, honest),
            views.claim_table(claims),
            views.ranking(honest),
        ]
        held = sum(claim.verdict == "holds" for claim in claims)
        lines = [
            f"{held} of the paper's {count(len(claims), 'claim')} can be shown on this data.",
            *([str(short)] if quick else []),
        ]
        lines += [f"Changed from the paper: {describe(settings)}."] if settings else []
        lines += [f"{one.title} failed: {one.error}" for one in honest.results if one.error]
        title = f"{whole.declaration.paper} on {dataset.title}" + (" (shortened)" if quick else "")
        shown = f"{tables[0].plain()}\n\n{tables[1].plain()}"
        more = {
            "shortened": quick,
            "claims": [{"claim": row[0], "verdict": row[1]} for row in tables[1].rows],
        }
        return finish_study(call, folder, study, honest, title, lines, tables, shown, more)
