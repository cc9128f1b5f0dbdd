"""Page object for a notebook in JupyterLab or Notebook 7."""

import json
import uuid
from textwrap import dedent

import nbformat

_NOTEBOOK_PANEL = "(window.jupyterapp?.shell.currentWidget)"

_EXECUTE = f"""async (code) => {{
    const {{ kernel }} = {_NOTEBOOK_PANEL}.sessionContext.session;
    const future = kernel.requestExecute({{ code, store_history: false }});
    let stdout = "";
    future.onIOPub = ({{ content }}) => {{
        if (content.name === "stdout") stdout += content.text;
    }};
    const {{ status, ename, evalue }} = (await future.done).content;
    if (status !== "ok") throw new Error(`${{ename}}: ${{evalue}}`);
    return stdout;
}}"""


def write_notebook(directory, *sources):
    """Write the sources as the code cells of a new notebook, and return its path."""
    cells = [nbformat.v4.new_code_cell(dedent(source).strip()) for source in sources]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    path = directory / f"{uuid.uuid4().hex[:8]}.ipynb"
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


class Notebook:
    """An open notebook. `blocked_urls` and `errors` are those of its `Tab`."""

    def __init__(self, tab, server, path, app="lab"):
        self.page, self.blocked_urls, self.errors = tab.page, tab.blocked_urls, tab.errors
        self.server, self.path = server, path
        route = f"lab/workspaces/{path.stem}/tree" if app == "lab" else "notebooks"
        self.page.goto(server.build_url(f"{route}/{path.name}"))
        self._wait_until_idle()
        if app == "lab":
            self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def get_cell(self, index):
        return self.page.locator(".jp-Notebook .jp-CodeCell").nth(index)

    def get_output(self, index):
        return self.get_cell(index).locator(".jp-OutputArea").first

    def run_command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }",
            [name, arguments],
        )

    def run_all(self):
        """Run all cells and assert that none raises."""
        self.run_command("notebook:run-all-cells")
        outputs = self.page.evaluate(
            f"{_NOTEBOOK_PANEL}.model.toJSON().cells.flatMap((cell) => cell.outputs ?? [])"
        )
        tracebacks = ["\n".join(output["traceback"]) for output in outputs if "traceback" in output]
        assert not tracebacks, tracebacks[0]

    def run_cell(self, index, *, wait=True):
        self.page.evaluate(
            f"(index) => {{ {_NOTEBOOK_PANEL}.content.activeCellIndex = index }}", index
        )
        if wait:
            self.run_command("notebook:run-cell")
        else:
            self.page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")

    def execute(self, code):
        """Run statements in the kernel, outside any cell, and return their stdout."""
        return self.page.evaluate(_EXECUTE, dedent(code))

    def evaluate(self, expression):
        """Evaluate `expression` in the kernel and return its JSON-decoded value."""
        return json.loads(
            self.execute(f"print(__import__('json').dumps(({expression}), default=str))")
        )

    def save(self):
        self.page.evaluate(f"{_NOTEBOOK_PANEL}.context.save()")

    def reload(self):
        """Save the notebook and reload the page, keeping the kernel."""
        self.save()
        self.page.reload()
        self._wait_until_idle()

    def shut_down_kernel(self):
        headers = {"Authorization": f"token {self.server.token}"}
        sessions = f"{self.server.origin}/api/sessions"
        for session in self.page.request.get(sessions, headers=headers).json():
            if session["path"] == self.path.name:
                self.page.request.delete(f"{sessions}/{session['id']}", headers=headers)

    def _wait_until_idle(self):
        self.page.wait_for_function(
            f"{_NOTEBOOK_PANEL}?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        self.page.evaluate("jupyterapp.restored.then(() => {})")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")
