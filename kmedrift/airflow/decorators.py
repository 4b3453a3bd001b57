"""`@task.drift`: the function returns the batch, which is tested in the same process and never enters an XCom."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from airflow.sdk.bases.decorator import DecoratedOperator, task_decorator_factory

from kmedrift.airflow.operators import GateOperator
from kmedrift.errors import ConfigurationError


class _DecoratedDriftOperator(DecoratedOperator, GateOperator):
    template_fields: Sequence[str] = (*DecoratedOperator.template_fields, *GateOperator.template_fields)
    custom_operator_name = "@task.drift"

    def table(self, context: Any) -> Callable[[], Any]:
        parameters = inspect.signature(self.python_callable).parameters
        takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        positional = list(parameters)[: len(self.op_args)]
        from_context = {
            name: context[name] for name in context if (takes_all or name in parameters) and name not in positional
        }

        def load() -> Any:
            batch = self.python_callable(*self.op_args, **{**from_context, **self.op_kwargs})
            if batch is None:
                raise ConfigurationError(f"{self.python_callable.__name__} must return the batch to test")
            return batch

        return load


def drift_task(python_callable: Callable[..., Any] | None = None, **kwargs: Any) -> Any:
    """Takes the arguments of `MMDDriftOperator` except `batch`, and runs a monitor of either kind."""
    return task_decorator_factory(
        python_callable=python_callable,
        multiple_outputs=False,
        decorated_operator_class=_DecoratedDriftOperator,
        **kwargs,
    )
