"""The %xi magic and its search of the notebook namespace."""

lazy from IPython.core.interactiveshell import InteractiveShell

lazy from xi_widgets.magic.command import XiMagics


def load_ipython_extension(ipython: InteractiveShell) -> None:
    """Register %xi. IPython calls this for `%load_ext xi_widgets`."""
    ipython.register_magics(XiMagics)
