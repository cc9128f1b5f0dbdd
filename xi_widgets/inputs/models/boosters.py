"""The base adapter for libraries with a native `Booster` and estimators that wrap one."""

from typing import Any, ClassVar

from xi_widgets.inputs.models import static
from xi_widgets.inputs.models.adapter import ModelAdapter


class BoosterAdapter(ModelAdapter):
    booster_class_name: ClassVar[str]

    @property
    def _is_native(self) -> bool:
        """Whether the estimator is a `Booster`, not a scikit-learn wrapper."""
        return self.booster_class_name in static.get_class_names(self.estimator)

    @property
    def _booster(self) -> Any:
        attributes = static.get_attributes(self.estimator)
        return self.estimator if self._is_native else attributes.get("_Booster")

    @property
    def _has_library_booster(self) -> bool:
        """False without a `Booster`, and for a subclass, whose methods may be user code."""
        return static.get_class_names(self._booster)[0] == self.booster_class_name
