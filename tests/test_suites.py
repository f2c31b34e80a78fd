import pytest

from helpers import HEAD, PRUNE_TUNE, SINGLE, base_run
from ptbench.describe.run import charged_epochs
from ptbench.suites.suite import load_suite


def configs(suite):
    return [(entry.label, entry.config) for entry in suite.entries]


@pytest.mark.parametrize("name", ["demo", "quick", "standard"])
def test_built_in_suites_compare_at_equal_budgets(name):
    suite = load_suite(name)
    small = name != "standard"
    labels = {"single", "independent", "snapshot", "prune_tune", "unpruned", "sgd", "momentum", "adam"}
    assert {entry.label for entry in suite.entries} == labels | ({"independent_full"} if small else set())
    assert len({entry.budget for entry in suite.entries}) == (2 if small else 1)
    assert ("too small to rank" in suite.note) == small
    for entry in suite.entries:
        members = entry.method.checkpoints(base_run(epochs=entry.budget))
        assert charged_epochs(members) == entry.budget * (len(members) if entry.label == "independent_full" else 1)


def test_the_standard_suite_is_not_reduced():
    entries = load_suite("standard").entries
    assert {(e.dataset, e.model, e.budget, e.seed, e.sample.train_size, e.sample.test_size) for e in entries} == {
        (dataset, "wrn_16_4", 40, seed, None, None) for dataset in ("cifar10", "cifar100") for seed in range(3)
    }


def test_lists_sweep_as_a_product_and_a_method_overrides_the_suite(project):
    project.write("[methods.single]\nlr = [0.1, 0.2]\naugment = [true, false]\nepochs = 9\n[methods.snapshot]\n")
    assert [(entry.label, entry.budget, entry.train.lr) for entry in load_suite("suite.toml").entries] == [
        ("single[lr=0.1,augment=true]", 9, 0.1),
        ("single[lr=0.1,augment=false]", 9, 0.1),
        ("single[lr=0.2,augment=true]", 9, 0.2),
        ("single[lr=0.2,augment=false]", 9, 0.2),
        ("snapshot", 4, 0.05),
    ]


def test_extends_merges_tables(project):
    project.write(PRUNE_TUNE)
    (project.folder / "more").mkdir()
    (project.folder / "more" / "b.toml").write_text('extends = "../suite.toml"\n[methods.prune_tune]\nmasks = "random"')
    (entry,) = load_suite("more/b.toml").entries
    assert (entry.method.members, entry.method.masks, entry.train.batch_size) == (2, "random", 16)


def test_set_changes_the_configuration_and_the_folder():
    suite = load_suite("demo", ["epochs=[5]", "schedule=cosine", "methods.adam.lr=0.5", "datasets=cifar10"])
    adam = next(entry for entry in suite.entries if entry.label == "adam")
    assert (adam.budget, adam.train.schedule, adam.train.lr, adam.dataset) == (5, "cosine", 0.5, "cifar10")
    assert len({"demo", suite.name, load_suite("demo", ["epochs=5"]).name}) == 3
    assert load_suite("demo", ["epochs=5"], name="short").name == "short"


def test_a_file_saved_on_windows_is_the_same_suite(project):
    project.write(PRUNE_TUNE)
    text = (project.folder / "suite.toml").read_text()
    (project.folder / "saved.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert configs(load_suite("saved.toml")) == configs(load_suite("suite.toml"))


GOOD = HEAD.format(top="") + SINGLE
PRUNING = GOOD + "[methods.prune_tune]\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("epoch = 3\n" + GOOD, ["epoch:", "did you mean 'epochs'", "train_size"]),
        (GOOD.replace("lr =", "rate ="), ["train.rate", "allowed: optimizer, lr"]),
        (GOOD + "members = 2", ["methods.single.members", "allowed: kind"]),
        (GOOD + 'optimizer = "lion"', ["methods.single.optimizer", "'lion'", "'adam' or 'adamw'"]),
        (GOOD.replace("0.05", '"fast"'), ["train.lr", "'fast'", "number"]),
        (GOOD + "lr = nan", ["methods.single.lr", "finite"]),
        (GOOD + "lr = []", ["methods.single.lr", "empty"]),
        (GOOD + "lr = [0.1, 0.1]", ["one label"]),
        (GOOD + "[methods.snapshots]", ["methods.snapshots.kind", "single, independent, snapshot, prune_tune"]),
        (GOOD + 'kind = "nowhere:Thing"', ["methods.single.kind", "cannot import"]),
        (GOOD + 'kind = "json:JSONDecoder"', ["methods.single.kind", "subclass of ptbench.Method"]),
        (GOOD.replace("wrn_10_1", "wrn_11_1"), ["models:", "wrn_11_1", "10, 16, 22"]),
        (GOOD.replace("wrn_10_1", "lenet_s"), ["models:", "cannot take toy", "16 pixels"]),
        (GOOD.replace('"toy"', '"cifar11"'), ["datasets:", "cifar10, cifar100, digits, toy"]),
        (GOOD.replace("epochs = 4", "epochs = 0"), ["epochs:", "greater than 0"]),
        (GOOD.replace("epochs = 4", ""), ["epochs:", "required"]),
        (GOOD.replace(SINGLE, ""), ["methods:", "required"]),
        ("seeds = true\n" + GOOD, ["seeds:", "integer"]),
        ('reference = "best"\n' + GOOD, ["reference:", "allowed: single"]),
        ("train_size = 101\n" + GOOD, ["train_size:", "1 to 100"]),
        ("train_size = 10\n" + GOOD, ["batch_size = 16", "1 to 10"]),
        ('extends = "suite.toml"\n' + GOOD, ["extends:", "circle"]),
        (
            'extends = "quik"\n' + GOOD,
            ["extends:", "batching, beyond-large, beyond-small, demo, optimizers-small"],
        ),
        (GOOD + "lr = = 1", ["TOML", "line"]),
        (PRUNING + "members = 3", ["methods.prune_tune", "members = 3", "even"]),
        (PRUNING + "members = 2\nsparsity = 0.3", ["methods.prune_tune", "sparsity = 0.3", "allowed: 0.5"]),
        (PRUNING + "members = 2\nchild_epochs = 2", ["methods.prune_tune", "child_epochs = 2", "up to 3"]),
        (GOOD + "[methods.snapshot]\nmembers = 5", ["methods.snapshot", "members = 5", "1 to 4"]),
        (GOOD + '[methods.independent]\nmember_epochs = "all"', ["member_epochs", "integer or should be 'full'"]),
    ],
)
def test_a_bad_suite_gets_one_message_before_any_training(project, text, words):
    (project.folder / "suite.toml").write_text(text)
    result = project.cli("run", "suite.toml")
    assert result.exit_code == 2
    assert len(result.output.splitlines()) == 1
    assert all(word in result.output for word in ["suite.toml", *words]), result.output
    assert not (project.folder / "results").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--only", "method=adam"], "allowed: single"),
        (["--only", "colour=red"], "allowed: dataset, model, method, budget, seed"),
        (["--only", "seed"], "KEY=VALUE"),
        (["--set", "epoks=3"], "did you mean 'epochs'"),
        (["--set", "a b=3"], "is not a key"),
        (["--set", "epochs=3", "--name", "suite"], "choose another name"),
        (["--name", "../out"], "plain name"),
        (["--name", "runs"], "plain name"),
        (["--time-limit", "soon"], "10m"),
        (["--device", "cuda:99"], "no such GPU here; allowed: auto, cpu"),
        (["--partition", "gpu"], "need --slurm"),
        (["--slurm", "--fresh"], "does not take --fresh"),
        (["--device", "tpu"], "allowed: auto, cpu"),
    ],
)
def test_a_bad_option_gets_one_message(project, options, words):
    result = project.write().cli("run", "suite.toml", *options)
    assert (result.exit_code, len(result.output.splitlines())) == (2, 1)
    assert words in result.output
