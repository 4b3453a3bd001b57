"""NannyML's seconds for a year of flights, with a call for each day and with one for all, in its own environment."""

import os
import sys
import time

import pandas as pd

REFERENCE_DAYS = 56
LEFT_OUT = ["year", "month", "day", "time_hour", "tailnum"]  # the calendar and an identifier, as its user would


def main(path):
    os.environ.update(NML_DISABLE_USAGE_LOGGING="1", NML_DISABLE_USER_ANALYTICS="1")
    import nannyml

    flights = pd.read_csv(path, parse_dates=["time_hour"]).sort_values("time_hour", ignore_index=True)
    names, dates = [name for name in flights if name not in LEFT_OUT], flights["time_hour"].dt.date
    by_day = {"timestamp_column_name": "time_hour", "chunk_period": "D"}
    is_reference = dates < dates.unique()[REFERENCE_DAYS]
    later = flights[~is_reference]
    days = [rows.reset_index(drop=True) for _, rows in later.groupby(dates)]
    start = time.perf_counter()
    detectors = [
        kind(names, **by_day).fit(flights[is_reference])
        for kind in (nannyml.UnivariateDriftCalculator, nannyml.DataReconstructionDriftCalculator)
    ]
    fitting = time.perf_counter() - start
    fitted = [each.result for each in detectors]
    for batches in days, [later]:
        start = time.perf_counter()
        for rows in batches:
            for each, result in zip(detectors, fitted, strict=True):
                each.result = result  # as if loaded afresh: it would otherwise copy all earlier days each time
                each.calculate(rows)
        print(fitting + time.perf_counter() - start)


if __name__ == "__main__":
    main(sys.argv[1])
