"""Writing of exported files."""

import secrets
from collections.abc import Callable
from os import PathLike
from pathlib import Path


def write_atomically(path: str | PathLike[str], render: Callable[[], str]) -> None:
    """Check `path`, then write `render()` to it. A failure leaves an existing file intact."""
    if not isinstance(path, str | PathLike):
        raise TypeError(f"path must be a str or os.PathLike, such as 'report.html'; got {path!r}.")
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise ValueError(f"path={str(path)!r} is a directory. Pass a file path.")
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"path={str(path)!r} is in a directory that does not exist. Create it first."
        )
    text = render()
    temporary_path = target.with_name(f".xi-{secrets.token_hex(6)}.tmp")
    try:
        temporary_path.write_text(text, encoding="utf-8")
        if target.exists():
            temporary_path.chmod(target.stat().st_mode)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
