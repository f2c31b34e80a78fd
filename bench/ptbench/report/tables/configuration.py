"""The settings of every label, for the end of a report."""

import pandas as pd

from ptbench.report.document import Table
from ptbench.report.frames import SETTING, finished
from ptbench.report.settings import settings
from ptbench.report.wording import listed, protocol, setting_name


def configuration_table(summary: pd.DataFrame) -> Table:
    """A setting that differs within a label, as a tuned rate can, has each of its values."""
    rows = finished(summary)
    cells = settings(rows).drop(columns="precision").assign(method=rows["method"]).drop_duplicates()
    cells["lr"] = cells["lr"].mask(rows["tuning_epochs"].notna(), "tune")
    labels: dict[str, dict[str, dict[str, None]]] = {}
    for line in cells.to_dict("records"):
        values = labels.setdefault(line.pop("method"), {key: {} for key in line})
        for key in (key for key in line if line[key]):
            values[key][line[key]] = None
    shared = [key for key in cells.columns[:-1] if cells[key].nunique() == 1 and cells[key].iloc[0]]
    own = [
        [label, ", ".join(f"{key} = {listed(each)}" for key, each in values.items() if each and key not in shared)]
        for label, values in labels.items()
    ]
    common = ["All", ", ".join(f"{key} = {cells[key].iloc[0]}" for key in shared)]
    data = [
        [setting_name(dataset, model), f"{protocol(each)} The images' fingerprint is {listed(each['data'])}."]
        for (dataset, model), each in rows.groupby(SETTING, sort=False)
    ]
    return Table(
        title="Data and settings",
        caption="A key that is not listed has its default.",
        headers=["Of", "Configuration"],
        groups={"Data and model": data, "Labels": [row for row in [common, *own] if row[1]]},
        numeric=False,
    )
