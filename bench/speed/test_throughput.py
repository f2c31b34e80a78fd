"""The table of images per second: the yardstick's two loops, and ptbench through its own scheduler and workers."""

from contextlib import closing

import pytest

from timing import Loop
from workloads import BATCH, single_runs, write_data

LONG = 5  # the yardstick is timed for this many times as long as a part

pytestmark = pytest.mark.benchmark(group="throughput, whose rates are in the last tables")


@pytest.mark.parametrize("kind", ["plain", "expert"])
def test_yardstick(model, kind, benchmark, device, seconds, summary):
    with closing(Loop(kind, model, device)) as loop:
        benchmark.extra_info["images_per_second"] = rate = benchmark.pedantic(loop.rate, [LONG * seconds])
    summary.yardstick[model, kind] = rate


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_training(model, precision, benchmark, capsys, device, judge, plain, seconds, summary, tmp_path, workload):
    if precision not in workload.precisions:
        pytest.skip(f"the table has no {precision} for {device.type}")
    steps, epochs = workload.sizes[model]
    write_data(tmp_path, steps * BATCH, BATCH)
    experiment = single_runs(tmp_path, model, device, steps, epochs, precision)

    _, plain_rate = plain(model).around(lambda: benchmark.pedantic(experiment.train), seconds)

    assert experiment.write_results() == 0
    assert "failed" not in capsys.readouterr().out  # neither a run, nor compiling, nor capturing
    assert not any(experiment.store.record(job.run).diverged for job in experiment.jobs)
    benchmark.extra_info["images_per_second"] = rate = (
        len(experiment.jobs) * epochs * steps * BATCH / experiment.step_seconds
    )
    placement = experiment.placement
    how = [experiment.jobs[0].run.precision, f"{len(experiment.jobs)} at once", *["compiled"] * len(placement.compiled)]
    summary.throughput[model, ", ".join(how)] = rate
    judge(rate / plain_rate)
