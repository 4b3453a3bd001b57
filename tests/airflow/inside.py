"""What runs inside the one Airflow process that the tests share."""

import multiprocessing
import os
import sys
from functools import cache


def start(environment, log):
    os.environ.update(environment)
    descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(descriptor, stream.fileno())


def end_children():
    """A listener's pool would otherwise be waited for at exit, before anything has told it to end."""
    for child in multiprocessing.active_children():
        child.terminate()


def set_environment(values):
    os.environ.update(values)


@cache
def _dags():
    from airflow.dag_processing.dagbag import DagBag

    bag = DagBag(os.environ["AIRFLOW__CORE__DAGS_FOLDER"])
    assert not bag.import_errors, bag.import_errors
    return bag.dags


def run_dag(dag_id, logical_date, conf, columns):
    """The state, tries and XCom of each task, and the asset events, after one `dag.test()`."""
    from airflow.models.asset import AssetEvent
    from airflow.models.dagrun import DagRun
    from airflow.models.taskreschedule import TaskReschedule
    from airflow.models.xcom import XComModel
    from airflow.utils.session import create_session
    from sqlalchemy import event, select

    def set_columns(mapper, connection, run):  # dag.test() makes only manual runs, without a partition
        for name, value in columns.items():
            setattr(run, name, value)

    def wake_at_once(mapper, connection, reschedule):
        held_until.append(reschedule.reschedule_date)
        reschedule.reschedule_date = reschedule.end_date

    held_until = []
    event.listen(TaskReschedule, "before_insert", wake_at_once)
    event.listen(DagRun, "before_insert", set_columns, once=True)
    run = _dags()[dag_id].test(logical_date=logical_date, run_conf=conf)
    event.remove(TaskReschedule, "before_insert", wake_at_once)

    def label(each):
        return each.task_id if each.map_index < 0 else f"{each.task_id}[{each.map_index}]"

    with create_session() as session:
        instances = run.get_task_instances(session=session)
        xcoms = session.scalars(select(XComModel).filter_by(dag_id=dag_id, run_id=run.run_id, key="return_value"))
        events = session.scalars(select(AssetEvent).filter_by(source_dag_id=dag_id, source_run_id=run.run_id))
        return {
            "run_id": run.run_id,
            "states": {label(each): str(each.state) for each in instances},
            "tries": {label(each): each.try_number for each in instances},
            "held_until": held_until,
            "xcoms": {label(each): XComModel.deserialize_value(each) for each in xcoms},
            "events": {each.asset.name: each.extra for each in events},
        }
