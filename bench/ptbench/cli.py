"""The command line. Slow imports wait until a command needs them."""

import math
import signal
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from ptbench.describe.optimizers import OptimizerName
from ptbench.durations import parse_time_limit
from ptbench.errors import BadInput, Exit, plain_errors
from ptbench.methods.registry import ALIASES, resolve
from ptbench.models.names import COMMON_WRNS, LENET_WIDTHS, OWN_RULE, TIMM_RULE, WRN_RULE
from ptbench.request import Request
from ptbench.startup import lasting
from ptbench.suites.files import BUILT_IN

if TYPE_CHECKING:
    from ptbench.experiment import Experiment

app = typer.Typer(
    help="Compare ensembles and optimizers at equal training cost.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

SuiteName = Annotated[
    str | None,
    typer.Argument(help="A built-in name or a TOML file. Without one, the built-in suite that fits the machine."),
]
Data = Annotated[Path, typer.Option(envvar="PTBENCH_DATA", file_okay=False, help="The folder of data sets.")]
Results = Annotated[Path, typer.Option(envvar="PTBENCH_RESULTS", file_okay=False, help="For CSV files and runs.")]
Reports = Annotated[Path, typer.Option(envvar="PTBENCH_REPORTS", file_okay=False, help="For reports.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda (all GPUs), cuda:N or mps.")]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Take a slice by dataset, model, method, budget or seed. Repeatable."),
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the suite, and write beside it. Repeatable."),
]
SuiteResults = Annotated[Path, typer.Argument(metavar="RESULTS/SUITE", help="A folder with summary.csv.")]
Name = Annotated[str | None, typer.Option(help="The name of the output folders.")]


@app.command("list")
def list_names() -> None:
    """List the suites, methods, models and optimizers."""
    print("Suites")
    for name, path in BUILT_IN.items():
        print(f"  {name:<17}{path.read_text(encoding='utf-8').splitlines()[0].removeprefix('# ')}")
    print("Methods")
    for name in ALIASES:
        print(f"  {name:<17}{resolve(name).__doc__}")
    print(f"Models\n  {', '.join([*LENET_WIDTHS, *COMMON_WRNS])}\n  {WRN_RULE}\n  {TIMM_RULE}\n  {OWN_RULE}")
    print(f"Optimizers\n  {', '.join(get_args(OptimizerName))}")


@app.command()
def plan(
    suite: SuiteName = None,
    data: Data = Path("data"),
    results: Results = Path("results"),
    device: Device = "auto",
    only: Only = None,
    overrides: Set = None,
    name: Name = None,
) -> None:
    """Show what is stored, what is left to train, and the time and disk that it should take."""
    with plain_errors():
        experiment = _prepare(Request(suite, data, results, device, only or [], overrides or [], name))
        from ptbench import commands

        commands.plan(experiment)


@app.command()
def run(
    suite: SuiteName = None,
    data: Data = Path("data"),
    results: Results = Path("results"),
    reports: Reports = Path("reports"),
    device: Device = "auto",
    time_limit: Annotated[str | None, typer.Option(help="End within this time, such as 90s, 10m or 1h30m.")] = None,
    only: Only = None,
    overrides: Set = None,
    name: Name = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Train everything anew, in a temporary store.")] = False,
    slurm: Annotated[bool, typer.Option("--slurm", help="Train on a Slurm cluster, and wait for it.")] = False,
    partition: Annotated[str | None, typer.Option(help="With --slurm: the partition, if not the default.")] = None,
    task_time: Annotated[str | None, typer.Option(help="With --slurm: a task's time, 4h unless given.")] = None,
    sbatch: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="With --slurm: an option of sbatch. Repeatable.")
    ] = None,
) -> None:
    """Train what is missing, write the CSV files and render the report."""
    with plain_errors(), ExitStack() as stack:
        started = time.monotonic()
        limit = math.inf if time_limit is None else started + parse_time_limit(time_limit)
        request = Request(suite, data, results, device, only or [], overrides or [], name)
        if slurm and (fresh or not suite):
            raise BadInput("--slurm needs a named suite and a store that lasts, so it does not take --fresh")
        if slurm:
            raise typer.Exit(int(_run_on_slurm(request, reports, limit, partition, task_time, sbatch or [])))
        if partition or task_time or sbatch:
            raise BadInput("--partition, --task-time and --sbatch need --slurm")
        fresh_store = None
        if fresh:
            results.mkdir(parents=True, exist_ok=True)
            fresh_store = Path(stack.enter_context(TemporaryDirectory(prefix="fresh-", dir=results)))
        experiment = _prepare(request, fresh_store)
        from ptbench import commands

        status = commands.run(experiment, reports, limit)
        commands.describe_time(experiment, time.monotonic() - started)
        raise typer.Exit(int(status))


@app.command()
def report(
    results: Annotated[list[Path], typer.Argument(metavar="RESULTS/SUITE...", help="Folders with summary.csv.")],
    reports: Reports = Path("reports"),
    reference: Annotated[str | None, typer.Option(metavar="LABEL", help="The row to compare the others with.")] = None,
    only: Only = None,
    name: Annotated[str | None, typer.Option(help="The name of the report's folder.")] = None,
) -> None:
    """Render a report from the CSV files alone. The rows of several folders are pooled."""
    with lasting():
        from ptbench.report.render import render, report_name

    with plain_errors():
        render(results, reports / report_name(results, name), reference=reference, only=only or [])


@app.command()
def check(
    results: SuiteResults,
    against: Annotated[Path, typer.Option(metavar="OTHER/SUITE", help="The results that are known to be good.")],
    accuracy_tolerance: Annotated[float, typer.Option(min=0, help="Points of accuracy that may be lost.")] = 1.0,
    nll_tolerance: Annotated[float, typer.Option(min=0, help="Nats by which NLL may rise.")] = 0.02,
    two_sided: Annotated[bool, typer.Option("--two-sided", help="Also fail on a gain beyond a tolerance.")] = False,
    only: Only = None,
) -> None:
    """Compare results with earlier ones, and fail if they got worse."""
    with lasting():
        from ptbench.check import command
        from ptbench.check.findings import Tolerance

    with plain_errors():
        tolerance = Tolerance(accuracy=accuracy_tolerance, nll=nll_tolerance, two_sided=two_sided)
        raise typer.Exit(int(command.check(results, against, tolerance, only or [])))


@app.command()
def store(
    suites: Annotated[list[str] | None, typer.Argument(help="Remove only the weights of these suites.")] = None,
    results: Results = Path("results"),
    remove_weights: Annotated[bool, typer.Option("--remove-weights", help="Rows, logits and reports stay.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Also those that unfinished rows may need.")] = False,
) -> None:
    """Show the disk that stored runs take, and remove their weights on request."""
    from ptbench.store import usage

    with plain_errors():
        if remove_weights:
            usage.remove_weights(results, suites or [], everything)
        elif suites or everything:
            raise BadInput("suites and --all say which weights to remove, so they need --remove-weights")
        usage.show(results)


@app.command()
def merge(
    others: Annotated[list[Path], typer.Argument(metavar="OTHER...", help="Results folders, or suites' folders.")],
    results: Results = Path("results"),
) -> None:
    """Add the runs and rows that were copied from another machine to the local ones."""
    with lasting():
        from ptbench.merge import merge

    with plain_errors():
        merge(others, results)


def _prepare(request: Request, fresh_store: Path | None = None) -> "Experiment":
    if request.suite is not None:
        return request.prepare(fresh_store)
    with lasting():
        from ptbench.commands import choose
        from ptbench.training.placement import find_device

    return choose(lambda name: replace(request, suite=name).prepare(fresh_store), find_device(request.device))


def _run_on_slurm(request: Request, reports: Path, limit: float, *options: Any) -> Exit:
    request.load_suite()  # a mistake shows before torch loads
    if find_spec("submitit") is None:
        raise BadInput("--slurm needs submitit; install it with: python -m pip install submitit")
    with lasting():
        from ptbench.slurm import cluster, command

    return command.run(request, reports, cluster.Cluster(request.device, *options), limit)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cluster's request to stop is handled like Ctrl-C
    sys.stdout.reconfigure(line_buffering=True, errors="replace")  # type: ignore[union-attr]
    app(prog_name="ptbench")
