"""The sentences that open a report. They state what the tables do, and claim only what a test supports."""

from collections.abc import Mapping, Sequence

import pandas as pd

from ptbench.report.contests import Contest, Difference
from ptbench.report.pooling import Results
from ptbench.report.readings import Equivalents, Reach, Reading, Worth
from ptbench.report.wording import counted, listed, notes, sentences, setting_name

MOST_CONTESTS = 4
MOST_NAMES = 4


def findings(results: Results, contests: Sequence[Contest], worths: Sequence[Worth]) -> list[str]:
    more = len(contests[MOST_CONTESTS:])
    found = [
        *map(_outcome, contests[:MOST_CONTESTS]),
        *map(_worth, worths[: MOST_CONTESTS // 2]),
        f"The results of {counted(more, 'more table')} are not summed up here." if more else "",
        _divergence(results.summary),
        *results.remarks,
        notes(results.summary),
    ]
    return list(filter(None, found))


def _outcome(contest: Contest) -> str:
    """At the largest budget with something to compare."""
    means = (
        contest.rows[contest.rows["ranked"]]
        .groupby(["budget", "method"], sort=False)[["accuracy", "nll"]]
        .mean()
        .round(9)
    )
    if means.empty:
        return ""
    sizes = means.groupby("budget").size()
    budget = max(sizes.index, key=lambda each: (sizes[each] > 1, each))
    accuracy, nll = (means.loc[budget, column] for column in ("accuracy", "nll"))
    place = f"{setting_name(contest.dataset, contest.model, ' with ')} at {counted(budget, 'epoch')}"
    best, surest = _having(accuracy, accuracy.max()), _having(nll, nll.min())
    if len(accuracy) == 1:
        scores = f"On {place}, {best} an accuracy of {accuracy.max():.2f}% and an NLL of {nll.min():.3f}."
    else:
        scores = (
            f"Of the {contest.subject.lower()} on {place}, {best} the highest mean accuracy ({accuracy.max():.2f}%) "
            f"and {'' if surest == best else f'{surest} '}the lowest NLL ({nll.min():.3f})."
        )
    differences = {label: each for (its, label), each in contest.differences.items() if its == budget}
    return sentences(scores, _verdicts(differences, contest.reference, contest.rows["evaluate_on"].iloc[0]))


def _having(scores: pd.Series, score: float) -> str:
    labels = scores.index[scores == score]
    return f"{listed(labels, MOST_NAMES)} {'has' if len(labels) == 1 else 'have'}"


def _verdicts(differences: Mapping[str, Difference], reference: str, images: str) -> str:
    seeds = {each.pairs for each in differences.values() if each.pairs > 1}
    doubt = f"cannot be told from it with {min(seeds) if len(seeds) == 1 else 'these'} seeds"
    verdicts: dict[str, list[str]] = {"{} better": [], "{} worse": [], doubt: [], "{} not tested, with one seed": []}
    better, worse, level, untested = verdicts.values()
    for label, each in sorted(differences.items(), key=lambda item: -abs(item[1].mean)):
        group = untested if each.pairs == 1 else level if not each.real else better if each.mean > 0 else worse
        group.append(f"{label} ({each.mean:+z.2f})")
    clauses = [
        f"{listed(names, MOST_NAMES)} {verdict.format('is' if len(names) == 1 else 'are')}"
        for verdict, names in verdicts.items()
        if names
    ]
    noisy = [label for label, each in differences.items() if each.real and abs(each.mean) <= each.noise]
    return sentences(
        clauses and f"In points of accuracy against {reference}, {'; '.join(clauses)}.",
        noisy
        and f"But for {listed(noisy, MOST_NAMES)} that is within the {images} set's noise, "
        "so other images could reverse it.",
    )


def _worth(worth: Worth) -> str:
    """The cost-aware readings of one setting's ensembles."""
    rows, reach, equivalents = worth
    ensembles = set(rows.loc[rows["members"] > 1, "method"])
    parts = [reach and _reached(reach, ensembles), equivalents and _equivalent(equivalents, ensembles)]
    setting = setting_name(rows["dataset"].iloc[0], rows["model"].iloc[0], " with ")
    return f"On {setting}, {'; '.join(part for part in parts if part)}." if any(parts) else ""


def _reached(reach: Reach, ensembles: set[str]) -> str:
    readings = {label: each for label, each in reach.epochs.items() if label in ensembles}
    target = f"the accuracy that {reach.single} has after {counted(reach.budget, 'epoch')}"
    reached = sorted((each.crossing.at, label) for label, each in readings.items() if each.crossing.bound != ">")
    if not reached:
        return f"no ensemble reaches {target} at the budgets measured" if readings else ""
    label = reached[0][1]
    return f"{label} is the cheapest ensemble to reach {target}, in {_in_words(readings[label])} epochs"


def _equivalent(equivalents: Equivalents, ensembles: set[str]) -> str:
    budget = max(each for each, _ in equivalents.networks)
    readings = {
        label: each for (its, label), each in equivalents.networks.items() if its == budget and label in ensembles
    }
    within = f"within {counted(budget, 'epoch')}"
    if not (better := {label: each for label, each in readings.items() if each.crossing.bound != "≤"}):
        return f"{within}, no ensemble matches one independent network's scaled NLL" if readings else ""
    label = max(better, key=lambda each: (better[each].crossing.at, better[each].crossing.bound))
    return f"{within}, {label} has the scaled NLL of {_in_words(better[label])} independent networks"


def _in_words(reading: Reading) -> str:
    at, _, bound = reading.crossing
    return {"≤": f"at most {at:g}", ">": f"more than {at:g}", "": f"about {at:.1f}"}[bound]


def _divergence(summary: pd.DataFrame) -> str:
    labels = summary.loc[summary["status"] == "diverged", "method"]
    return f"{counted(len(labels), 'row')} diverged: {listed(labels, MOST_NAMES)}." if len(labels) else ""
