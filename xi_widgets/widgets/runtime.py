"""The JavaScript bundle, sent to the browser once per kernel."""

import gzip
import hashlib
from functools import lru_cache
from pathlib import Path

import anywidget
import traitlets


class Runtime(anywidget.AnyWidget):
    """A widget that is never shown: it holds Vega and the explorer for all explorers.

    The bundle is a trait, not the widget's module, because anywidget drops a widget whose
    module takes over two seconds to start.
    """

    _esm = "export default {}"
    source = traitlets.Bytes().tag(sync=True)

    @property
    def address(self) -> dict[str, str]:
        """The widget's model reference, and the digest under which the browser caches it."""
        digest = hashlib.sha256(self.source).hexdigest()[:16]
        return {"reference": f"anywidget:{self.model_id}", "digest": digest}


def read_bundle(name: str) -> str:
    """Return the source of the built JavaScript bundle `name`."""
    path = Path(__file__).parent / "static" / f"{name}.js"
    if not path.exists():
        raise FileNotFoundError(
            f"The explorer's JavaScript is not built ({path} is missing). "
            "Reinstall xi-widgets, or run `npm install && npm run build` in js/."
        )
    return path.read_text(encoding="utf-8")


def compress_text(text: str) -> bytes:
    """Return `text` as gzip data, with no timestamp so that equal text gives equal bytes."""
    return gzip.compress(text.encode(), compresslevel=6, mtime=0)


def get_shared_runtime() -> Runtime:
    """Return the kernel's runtime widget, recreating it after a rebuild or if it was closed."""
    bundle = read_bundle("runtime")
    if _create_runtime(bundle).comm is None:
        _create_runtime.cache_clear()
    return _create_runtime(bundle)


@lru_cache(maxsize=1)
def _create_runtime(bundle: str) -> Runtime:
    return Runtime(source=compress_text(bundle))
