"""Specifications with named, empty datasets, cached on disk so that using one imports no Altair.

Where Jupyter is installed, importing Altair takes over a second: jsonschema builds a parser for
IRIs. A template depends only on this package's code, and holds nothing of the user's data.
"""

import inspect
import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd
lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.parts import Columns
from xi_widgets.utils.files import write_atomically

type ChartBuilder = Callable[..., alt.LayerChart]

# Computed on import, so that it describes the running code even after an upgrade on disk.
_SOURCE_DIGEST = sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
).hexdigest()


@dataclass(frozen=True)
class ChartDefinition:
    """A chart's builder, its datasets by parameter name, its title's properties and its width."""

    build_chart: ChartBuilder
    rows: Mapping[str, Columns]
    title: str | dict[str, Any]
    width: int

    def to_chart(self) -> alt.LayerChart:
        chart = self.build_chart(**{name: pd.DataFrame(rows) for name, rows in self.rows.items()})
        title = self.title if isinstance(self.title, str) else alt.Title(**self.title)
        return chart.properties(width=self.width, title=title)


@cache
def get_template(build_chart: ChartBuilder, datasets: tuple[str, ...]) -> dict[str, Any]:
    """Return the themed specification of `build_chart`, whose `datasets` are named and empty."""
    # RuntimeError means that there is no home directory, and ValueError a damaged file.
    with suppress(OSError, RuntimeError, ValueError):
        return dict(json.loads(_get_cache_path(build_chart, datasets).read_bytes()))
    chart = build_chart(**{name: alt.NamedData(name) for name in datasets})
    # Below the top level, Altair applies none of the user's theme.
    spec = chart.to_dict(validate=False, context={"top_level": False})
    text = json.dumps(spec | {"config": dict(theme.CONFIG)})
    with suppress(OSError, RuntimeError):
        path = _get_cache_path(build_chart, datasets)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, lambda: text)
    return dict(json.loads(text))


def _get_cache_path(build_chart: ChartBuilder, datasets: tuple[str, ...]) -> Path:
    """Return a file that is specific to the builder, its arguments and the package's code."""
    call = partial(build_chart)  # This unwraps a builder that is itself a partial.
    function = inspect.getfile(call.func), getattr(call.func, "__qualname__", "")
    key = repr((_SOURCE_DIGEST, function, call.args, call.keywords, datasets))
    directory = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    return directory / "xi-widgets" / f"{sha256(key.encode()).hexdigest()[:32]}.json"
