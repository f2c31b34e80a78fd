"""`ptbench store` and `ptbench merge`."""

import json
import re
import shutil
from pathlib import Path

import pytest
from rich.filesize import decimal

from helpers import PRUNE_TUNE, SINGLE, drive, pictures, save

TUNED = SINGLE + 'lr = "tune"\nepochs = 1\n'


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.suffix != ".lock"}


def test_store_shows_the_disk_by_suite(project):
    project.write(SINGLE + PRUNE_TUNE).train()
    project.train("epochs=5", only=["method=single"])
    shutil.rmtree(next(Path("results").glob("suite+*")))
    output = project.cli("store").output
    weights, logits, total = (
        decimal(sum(map(len, project.stored(each).values()))) for each in ("*.safe*", "*.npy", "*")
    )
    assert re.search(rf"All +5 +{weights} +{logits} +0 bytes .* {total}", output), output
    assert re.search(r"\nsuite +4 .*\nIn no written row +1 ", output)


def test_results_stay_whole_without_weights(project):
    project.write(SINGLE + PRUNE_TUNE).train()
    before = project.lines(), project.lines("curves")
    assert "Removed the weights of 4 runs" in project.cli("store", "--remove-weights").output
    assert project.stored("*.safetensors") == {}
    assert project.cli("report", "results/suite").exit_code == 0
    shutil.rmtree("results/suite")
    assert project.train() == 0
    assert (project.lines(), project.lines("curves")) == before


def test_weights_that_unfinished_work_needs_go_only_with_all_and_never_from_a_run_in_training(project):
    project.write(PRUNE_TUNE + 'masks = ["random", "anti_random"]\n' + SINGLE).train(
        only=["method=prune_tune[masks=random]"]
    )
    experiment = project.experiment()
    drive(experiment.jobs[-1], experiment, stop_at=3)
    before = project.stored("*.safetensors")
    assert "3 runs keep theirs" in project.cli("store", "--remove-weights").output
    assert project.stored("*.safetensors") == before
    with experiment.store.lock(experiment.jobs[0].run):
        assert "weights of 2 runs" in project.cli("store", "--remove-weights", "--all").output
    assert {path.parent.name for path in project.stored("*.safetensors")} == {
        experiment.jobs[i].run.key for i in (0, -1)
    }


def test_one_suites_weights_go_and_those_that_it_shares_stay(project):
    project.write(top="seeds = 2").train()
    project.train("seeds=1")
    assert "weights of 1 runs" in project.cli("store", "suite", "--remove-weights").output
    assert [path.parent.name for path in project.stored("*.safetensors")] == [project.lines()[0]["runs"]]
    assert "did you mean 'suite'" in project.cli("store", "suit", "--remove-weights").output


@pytest.mark.parametrize(
    "command", ["run suite.toml", "plan suite.toml", "store --remove-weights", "merge results --results other"]
)
def test_a_newer_store_is_refused_untouched(project, command):
    project.write().train()
    Path("results/runs/format-2").touch()
    before, result = files("."), project.cli(*command.split())
    assert (result.exit_code, "format 2, newer than 1; upgrade ptbench" in result.output) == (2, True)
    assert files(".") == before


def test_a_record_cannot_name_a_file_outside_its_folder(project):
    project.write().train()
    ((path, content),) = project.stored().items()
    path.write_text(json.dumps(json.loads(content) | {"weights": {"4": "/../../../elsewhere"}}))
    experiment = project.experiment()
    assert experiment.store.record(experiment.jobs[0].run) is None


@pytest.mark.parametrize("other", ["other", "other/suite"])
def test_two_machines_slices_merge_into_the_whole(project, other):
    project.write(TUNED + PRUNE_TUNE, top="seeds = 2").train(results="whole")
    project.train(only=["method=prune_tune", "seed=1"])
    project.train(only=["seed=0"], results="other")
    assert "added 2 rows, and now has 3" in project.cli("merge", other).output
    assert [line["method"] for line in project.lines("unfinished")] == ["single"]
    merged = files("results")
    assert "added 0 rows" in project.cli("merge", other).output
    assert files("results") == merged
    assert project.train() == 1  # neither the trials nor the merged rows
    assert project.figures() == project.figures("whole")
    shutil.rmtree("results/suite")
    assert (project.train() == 0) == (other == "other")


def test_run_folders_that_are_merely_copied_become_rows_and_an_unfinished_one_goes_on(project):
    project.write(PRUNE_TUNE + SINGLE).train(only=["method=prune_tune"], results="other")
    shutil.copytree("other/runs", "results/runs")
    experiment = project.experiment(results="other")
    drive(experiment.jobs[-1], experiment, stop_at=2)
    assert "added 1 run of 4" in project.cli("merge", "other").output
    assert project.train() == 3


def test_what_is_local_stays_when_both_have_trained_it(project):
    for results in ("results", "other"):
        project.write(PRUNE_TUNE).train(results=results)
    before = files("results")
    assert project.cli("merge", "other").exit_code == 0
    assert files("results") == before


@pytest.mark.parametrize("change", ["settings", "images"])
def test_rows_of_another_suite_or_other_data_are_refused_before_anything_is_copied(project, change):
    project.write(top="seeds = 2").train(only=["seed=0"])
    project.write(SINGLE + "lr = 0.2", "seeds = 2") if change == "settings" else save(project, pictures(seed=1))
    project.train(only=["seed=1"], results="other")
    before, result = files("results"), project.cli("merge", "other")
    assert (result.exit_code, "nothing was merged" in result.output) == (2, True)
    assert files("results") == before


@pytest.mark.parametrize("command", ["merge data", "store", "store --all"])
def test_a_wrong_folder_or_option_gets_one_message(project, command):
    result = project.cli(*command.split())
    assert (result.exit_code, len(result.output.splitlines())) == (2, 1)
