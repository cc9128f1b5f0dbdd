"""Validation of the settings: k, separation, output, counts and seeds."""

from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from xi_widgets.core.stats.separations import SEPARATIONS, Separation
from xi_widgets.inputs.prepare import PreparedInputs
from xi_widgets.inputs.tables.text import format_values


def check_k(k: Any) -> int:
    """Return `k` as a positive int. A float with an integer value is accepted."""
    requirement = "k, the number of cells per feature, must be an integer of at least 1"
    if isinstance(k, bool) or not isinstance(k, Real):
        raise TypeError(f"{requirement}; got {k!r}, which is not a number.")
    if not (isinstance(k, Integral) or float(k).is_integer()) or k < 1:
        raise ValueError(f"{requirement}; got k={k}.")
    return int(k)  # type: ignore[call-overload,no-any-return]


def check_count(value: Any, argument: str, example: int) -> int:
    """Return `value` as a positive int. Errors name `argument` and suggest `example`."""
    message = (
        f"{argument} must be an integer of at least 1; got {argument}={value!r}. "
        f"Pass, for example, {argument}={example}."
    )
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(message)
    if int(value) < 1:
        raise ValueError(message)
    return int(value)


def check_separation(separation: Any, inputs: PreparedInputs) -> Separation:
    """The separation with this name or function. None is the task's default."""
    if separation is None:
        return inputs.task.default_separation
    if isinstance(separation, Separation):
        return separation
    if callable(separation):
        return Separation.from_function(separation)
    names = list(inputs.task.separations)
    choices = f"Use one of {format_values(names)}, or a function f(p, q)."
    if not isinstance(separation, str):
        raise TypeError(f"separation={separation!r} is neither a name nor a function. {choices}")
    name = separation.strip().lower()
    if name in names:
        return SEPARATIONS[name]
    if name in SEPARATIONS:
        raise ValueError(
            f"separation={name!r} needs a numeric target, but this one has classes. {choices} "
            "To treat the target as numeric, use xi_regression or explain(task='regression')."
        )
    suggestion = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, names, 1))
    raise ValueError(f"separation={separation!r} is unknown.{suggestion} {choices}")


def check_output(output: Any, inputs: PreparedInputs) -> Literal["proba", "label"]:
    """Return the model output to count. None selects probabilities if they are available."""
    targets = inputs.targets
    if output is None:
        return "label" if targets.proba is None else "proba"
    if not isinstance(output, str) or output not in {"proba", "label"}:
        raise ValueError(f"output={output!r} is unknown. Use 'proba' or 'label'.")
    if output == "label":
        return "label"
    if targets.proba is not None:
        return "proba"
    if not targets.has_model:
        cause = "there is no model. Pass model= or predictions= to explain()"
    elif inputs.task.is_numeric:
        cause = "a regressor has them only through its residuals. Pass y to explain() as well"
    else:
        cause = "the predictions are labels. Pass explain() a model with predict_proba"
    raise ValueError(f"output='proba' needs probabilities, but {cause}, or omit output.")


def check_seed(rng: Any) -> int:
    """Return `rng` if it is an integer seed, else a seed drawn from `default_rng(rng)`."""
    if isinstance(rng, Integral) and not isinstance(rng, bool) and int(rng) >= 0:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(1 << 32))
    except (TypeError, ValueError) as error:
        raise type(error)(
            "rng must be a non-negative integer, a numpy.random.Generator or None; "
            f"got rng={rng!r}."
        ) from error
