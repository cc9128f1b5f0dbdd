"""What a fitted model declares about its inputs and outputs."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from xi_widgets.core.task import TaskName

type PredictMethod = Callable[[Any], Any]


@dataclass(frozen=True, eq=False)
class InputSchema:
    """The columns that a model was fitted on. None means that the model does not store it.

    `optional_names` are those of `names` that prediction does not require. `category_indices`
    are the columns that the model accepts only with a pandas categorical dtype.
    """

    count: int | None = None
    names: tuple[Hashable, ...] | None = None
    optional_names: frozenset[Hashable] = frozenset()
    category_indices: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class ModelDescription:
    """What a model stores about its task and training. A value that it lacks is None.

    Attributes
    ----------
    classes
        The class labels, in the order of the probability columns.
    class_count
        The number of classes of a classifier that has no labels, only class indices.
    link
        The function from the prediction to the model's additive score, such as "logit".
    loss
        The training objective, under the library's name for it.
    quantile
        The level of the quantile that a regressor predicts; 0.5 if it minimises absolute error.
    """

    is_fitted: bool | None = None
    is_supervised: bool = True
    task: TaskName | None = None
    classes: tuple[Any, ...] | None = None
    class_count: int | None = None
    features: InputSchema = InputSchema()
    link: str | None = None
    loss: str | None = None
    quantile: float | None = None
    training_row_count: int | None = None
