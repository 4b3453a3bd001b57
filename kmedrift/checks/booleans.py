"""Conditions on a boolean column, which is tested as 0 and 1, in its own values: a database may refuse `flag = 1`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from kmedrift.features.conditions import meeting
from kmedrift.tables.columns import Numbers, named_columns
from kmedrift.verdicts import Condition, Finding


def with_booleans(finding: Finding, batch: pd.DataFrame) -> Finding:
    columns, figures = named_columns(batch, "batch"), finding.figures

    def typed(condition: Condition) -> Condition:
        name = condition.column
        if condition.is_null or condition.aspect or isinstance(condition.equals, str) or name not in columns:
            return condition
        if pd.api.types.infer_dtype(columns[name].dropna().to_numpy()) != "boolean":
            return condition
        is_false, is_true = meeting({name: Numbers(np.arange(2))}, [condition]).tolist()
        return condition if is_false == is_true else Condition(name, equals=is_true)

    if figures and figures.rows:
        figures = replace(figures, rows=typed(figures.rows), and_rows=tuple(map(typed, figures.and_rows)))
    return replace(finding, figures=figures, within=tuple(map(typed, finding.within)))
