"""What a label says of its row: its optimizer, and its point of a sweep."""

import re

import pandas as pd

_SWEPT = re.compile(r"(?s)(.+)\[(\w+=[^][]*)\]")


def split(label: str) -> tuple[str, dict[str, str]]:
    """`name[key=value,other=value]` as the name and the values. Any other label is all name."""
    if not (match := _SWEPT.fullmatch(label)):
        return label, {}
    return match[1], dict(re.findall(r"(\w+)=(.*?)(?=,\w+=|$)", match[2]))


def join(name: str, point: dict[str, str]) -> str:
    return f"{name}[{','.join(f'{key}={value}' for key, value in point.items())}]" if point else name


def with_optimizer(label: str, optimizer: str) -> str:
    return label if _naming(optimizer).search(label) else f"{label} ({optimizer})"


def _naming(optimizer: str) -> re.Pattern[str]:
    """Finds an optimizer's name as a word of a label, with the separator before it."""
    return re.compile(rf"(^|[\W_]){re.escape(optimizer)}(?![^\W_])", re.IGNORECASE)


def families(summary: pd.DataFrame) -> dict[str, str]:
    """Each label without its optimizer: `pt_adam` and `pt[optimizer=sgd]` are both `pt`, and `adam` is its kind."""
    labels = summary[["method", "kind", "optimizer"]].drop_duplicates("method")
    labels["family"] = [_family(*line) for line in labels.itertuples(index=False)]
    # No two labels may take one place, or one place hold two kinds of method.
    clash = labels.duplicated(["family", "optimizer"]) | (
        labels["kind"] != labels.groupby("family")["kind"].transform("first")
    )
    return dict(zip(labels["method"], labels["family"].mask(clash, labels["method"]), strict=True))


def _family(label: str, kind: str, optimizer: str) -> str:
    name, point = split(label)
    name = _naming(optimizer).sub("", name, count=1).strip(" _-") or kind
    return join(name, {key: value for key, value in point.items() if key != "optimizer"})
