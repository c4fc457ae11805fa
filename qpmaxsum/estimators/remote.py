"""What estimators ask of samples that other processes hold. `cluster.Data` answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn, TypeVar, cast

from qpmaxsum.estimators.compatibility import refuse_on_cluster
from qpmaxsum.estimators.training import Training
from qpmaxsum.learning.task import Task

Method = TypeVar("Method", bound=Callable[..., Any])


class Remote(ABC):
    @abstractmethod
    def _pose(self, svm: Any, y: None) -> tuple[Training, Task]: ...

    @abstractmethod
    def _predict(self, estimator: Any) -> Any: ...

    @abstractmethod
    def _score(self, estimator: Any, y: None = None) -> float: ...

    def __iter__(self) -> NoReturn:
        refuse_on_cluster()

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        refuse_on_cluster()


def also_remote(method: Method) -> Method:
    """Hands `predict` or `score` over to X, if its samples are elsewhere."""

    @wraps(method)
    def dispatch(estimator: Any, X: Any, *more: Any, **named: Any) -> Any:
        if isinstance(X, Remote):
            return getattr(X, f"_{method.__name__}")(estimator, *more, **named)
        return method(estimator, X, *more, **named)

    return cast(Method, dispatch)
