# Events: each period's rows are judged by the periods before it.
name: departures
source: {table: flights}
time_column: time_hour
period: 1D
