import dataclasses

import pytest

from helpers import PRUNE_TUNE, SINGLE, base_run
from ptbench import Constant, CosineCycles
from ptbench.describe.keys import derive_seed
from ptbench.methods.prune_tune import PruneTune

CHILD = PruneTune(members=2).checkpoints(base_run())[0].run


def test_keys_and_seeds_are_pinned():
    """If this fails, runs that users have stored are no longer found."""
    assert base_run().key == "9e9ab578ff6f88a7"
    assert base_run(schedule=CosineCycles(4), optimizer="adam", lr=0.001).key == "642d9ebee13b8a5f"
    assert CHILD.key == "c43c791098de8db7"
    assert derive_seed(1, 2, "mask", 3) == 8753225763910430850


def test_row_identities_are_pinned(project):
    """If this fails, rows that users have stored are no longer recognised."""
    entries = project.write(SINGLE + PRUNE_TUNE).experiment().suite.entries
    assert [entry.config for entry in entries] == ["fde614fb07f6f3e0", "7a7c0177945abdf9"]


def variations(value):
    """Copies of a value that differ from it in one field, at any depth."""
    if dataclasses.is_dataclass(value):
        for field in (each for each in dataclasses.fields(value) if each.init):
            for other in variations(getattr(value, field.name)):
                yield dataclasses.replace(value, **{field.name: other})
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            for other in variations(item):
                yield (*value[:index], other, *value[index + 1 :])
    elif isinstance(value, bool):
        yield not value
    elif value is not None:
        yield value + ("x" if isinstance(value, str) else 1)


def test_every_field_changes_the_key_and_so_does_every_field_of_the_parent():
    runs = [CHILD, CHILD.replace(start=None), CHILD.replace(schedule=Constant()), *variations(CHILD)]
    runs += [CHILD.replace(**{key: 0.5}) for key in ("beta1", "beta2", "eps")]
    assert len(runs) > 35
    assert len({run.key for run in runs}) == len(runs)


def test_a_whole_number_keys_like_its_float():
    assert base_run(lr=1).key == base_run(lr=1.0).key


def test_a_part_that_is_not_a_value_is_refused():
    with pytest.raises(ValueError, match="frozen dataclasses"):
        _ = base_run(schedule=object()).key
