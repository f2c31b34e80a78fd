"""What a user should know about a suite's models and data before it runs."""

from collections.abc import Iterator

from ptbench.data import corrupted
from ptbench.experiment import Experiment
from ptbench.models.size import measure

SMALL_IMAGE = 64  # pixels a side


def notes(experiment: Experiment) -> Iterator[str]:
    if outdated := len(experiment.folder.outdated):
        yield (
            f"Written rows with other settings, code or data than the suite has now: {outdated}. "
            "Running it moves them to superseded.csv, and keeps their runs."
        )
    if searches := len(experiment.open_searches):
        yield f"Rates to tune: {searches}. A grid whose best rate is at its edge is extended, which adds to those runs."
    if experiment.suite.in_flops:
        budgets = {(row.entry.dataset, row.entry.model, row.entry.budget): None for row in experiment.rows}
        yield "Budgets in epochs: " + "; ".join(f"{budget} for {model} on {name}" for name, model, budget in budgets)
    for model in dict.fromkeys(job.run.model for job in experiment.jobs):
        height, width, _ = model.image_shape
        if (stride := measure(model).stem_stride) > 1 and max(height, width) <= SMALL_IMAGE:
            yield (
                f"{model.name} is made for larger images: its first layer has stride {stride}, "
                f"so it shrinks {height} x {width} pixels at once, which costs accuracy."
            )
    for source in dict.fromkeys(row.source for row in experiment.rows):
        if source.path.is_file() and (source.folder / source.name / "train").is_dir():
            yield f"{source.path} is used, and not the images in {source.folder / source.name}."
        folder = corrupted.folder(source)
        if corrupted.is_supplied(source):
            if experiment.suite.corrupted:
                yield f"Members are also scored on {folder}."
            else:
                yield f"{folder} is not used, as this suite has corrupted = false."
        elif not folder.exists() and folder.with_name(f"{folder.name}.tar").exists():
            yield f"Extract {folder}.tar where it is, to score on corrupted images too."
