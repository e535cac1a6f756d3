"""`predict`, `evaluate` and `experiment`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from polypath.evaluation.methods.catalogue import METHODS, ZERO_SHOT_PATCHES

Cohort = Annotated[Path, Argument(help="The cohort table.")]
Features = Annotated[Path | None, Option(metavar="FOLDER", help="Keep the features here, not in your cache.")]
Picker = Annotated[
    str | None,
    Option(metavar="ID", help="The instruction model of ss-llm and ss-merge; by default the model's own, untuned."),
]
Terms = Annotated[Path | None, Option(metavar="FILE", help="A table of diagnostic terms to use instead of ours.")]
By = Annotated[list[str] | None, Option(metavar="COLUMN", help="Also group the parts by this column. Repeatable.")]
Patches = Annotated[int, Option(min=1, metavar="N", help="The most patches of a part that zero-shot sees.")]
Seed = Annotated[int, Option(metavar="N", help="Seeds the methods' random choices.")]


def predict(
    model: Annotated[str, Argument(help="A trained model's folder; for zero-shot, a multimodal model's id.")],
    cohort: Cohort,
    out: Annotated[Path, Option(metavar="FILE", help="The table of predictions to write.")],
    split: Annotated[
        str | None, Option(metavar="NAME", help="train, validation, test or all; by default test, if there are splits.")
    ] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help=f"{', '.join(METHODS)}; by default the one that suits the model.")
    ] = None,
    features: Features = None,
    write_label: Annotated[bool, Option("--write-label", help="Withhold the label, and have it written too.")] = False,
    picker: Picker = None,
    terms: Terms = None,
    patches: Patches = ZERO_SHOT_PATCHES,
    seed: Seed = 0,
    shard: Annotated[str | None, Option(metavar="I/N", help="Take share I of N of the parts; I counts from 0.")] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Draft on this Ray cluster; 'local' starts one.")] = None,
) -> None:
    """Draft a finding for each part of a cohort's split."""
    from polypath.evaluation.predict import predict
    from polypath.evaluation.predictions import failures

    table = predict(
        model,
        cohort,
        out,
        split=split,
        method=method,
        features=features,
        write_label=write_label,
        picker=picker,
        terms=terms,
        patches=patches,
        seed=seed,
        shard=shard,
        ray=ray,
    )
    if len(failures(table)):
        raise typer.Exit(1)


def evaluate(
    predictions: Annotated[list[Path], Argument(help="Tables of predictions, from any system.")],
    out: Annotated[Path | None, Option(metavar="FOLDER", help="Write the report, tables and figures here.")] = None,
    json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    by: By = None,
    terms: Terms = None,
) -> None:
    """Score predictions against their references."""
    from polypath.evaluation.evaluate import evaluate
    from polypath.evaluation.reporting.terminal import as_json

    evaluation = evaluate(predictions, out, by=by or (), terms=terms)
    typer.echo(as_json(evaluation) if json else evaluation)


def experiment(
    cohort: Cohort,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where models, predictions and the report go.")],
    features: Features = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="small, pathology or medgemma.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="Training settings, for all three models.")] = None,
    skip: Annotated[list[str] | None, Option(metavar="METHOD", help="Leave out this method. Repeatable.")] = None,
    write_label: Annotated[bool, Option(help="Also run without the label, which doubles the drafting.")] = True,
    picker: Picker = None,
    zero_shot: Annotated[str | None, Option(metavar="ID", help="Add this untuned multimodal model.")] = None,
    patches: Patches = ZERO_SHOT_PATCHES,
    by: By = None,
    terms: Terms = None,
    seed: Seed = 0,
) -> None:
    """Train, predict and evaluate every method and control, and write one report. Resumes where it stopped."""
    from polypath.evaluation.experiment import experiment
    from polypath.evaluation.predictions import failures

    evaluation = experiment(
        cohort,
        out,
        features=features,
        preset=preset,
        config=config,
        skip=skip or (),
        write_label=write_label,
        picker=picker,
        zero_shot=zero_shot,
        patches=patches,
        by=by or (),
        terms=terms,
        seed=seed,
    )
    typer.echo(evaluation)
    if len(failures(evaluation.predictions)):
        raise typer.Exit(1)
