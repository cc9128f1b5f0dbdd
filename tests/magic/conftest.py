import sys
from textwrap import dedent

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from tests.magic.cells import IMPORTS


@pytest.fixture
def notebook(monkeypatch, tmp_path):
    """`notebook(*cells)` runs them in an IPython with %xi loaded, and returns the shell."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))

    def run_cells(*cells):
        for cell in cells:
            shell.run_cell(dedent(cell), store_history=True).raise_error()
        return shell

    run_cells(IMPORTS, "import xi_widgets as xw", "%load_ext xi_widgets")
    yield run_cells
    InteractiveShell.clear_instance()
