"""From a move of the K slider to the painted frame, on wine, in JupyterLab in Chromium.

The rival is the usual way to make an Altair chart interactive: on each move Python builds the
ranking and the profile anew, and the page embeds them. Both are timed to the frame that shows
these two charts; the explorer's open tab follows in the next.
"""

import shutil
import statistics
import subprocess

from browser import ROOT, open_notebook
from playwright.sync_api import expect
from timing import print_header, print_row

from xi_widgets.core.binning.edges import PRESET_K_VALUES

EXPLAIN = """
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import xi_widgets as xw
from notebooks import datasets

train, test = train_test_split(datasets.wine(), test_size=0.4, random_state=0)
forest = RandomForestClassifier(random_state=0).fit(train.drop(columns="quality"), train["quality"])
e = xw.explain(test, "quality", forest)
"""

RIVAL = """
import anywidget, traitlets
from xi_widgets.charts.display import build_themed_spec

class Rival(anywidget.AnyWidget):
    _esm = {esm!r}
    k = traitlets.Int().tag(sync=True)
    specs = traitlets.List().tag(sync=True)

    @traitlets.observe("k")
    def _draw(self, _):
        at = e.at(k=self.k)
        self.specs = [build_themed_spec(result.chart()) for result in (at, at.profile("alcohol"))]
"""

RIVAL_SCRIPT = """
import { parse, View } from "vega";
import { compile } from "vega-lite";

function render({ model, el }) {
  el.innerHTML = `<div class="rival"><input type="range" max="15"><div></div><div></div></div>`;
  const [slider, ...boxes] = el.firstChild.children;
  let views = [];
  slider.oninput = () => {
    model.set("k", PRESET_K_VALUES[slider.value]);
    model.save_changes();
  };
  model.on("change:specs", async () => {
    el.firstChild.dataset.arrived = performance.now();
    for (const view of views) view.finalize();
    views = model.get("specs").map(
      (spec, i) => new View(parse(compile(spec).spec), { renderer: "svg", container: boxes[i] }),
    );
    await Promise.all(views.map((view) => view.runAsync()));
    el.firstChild.dataset.k = model.get("k");
  });
}
export default { render };
"""

# A task posted from a frame's callback runs once that frame is painted. Its priority puts it
# before the timer with which the explorer then draws the open tab.
MOVE = """async (root, [stop, k]) => {
    const frame = () => new Promise((done) => requestAnimationFrame(
        () => scheduler.postTask(done, { priority: "user-blocking" }),
    ));
    for (let rest = 0; rest < 5; rest++) await frame();
    const drawn = new Promise((done) => {
        const watch = new MutationObserver(() => root.dataset.k == k && done(watch.disconnect()));
        watch.observe(root, { attributes: true });
    });
    const slider = (root.shadowRoot ?? root).querySelector("[type=range]");
    const start = performance.now();
    slider.value = stop;
    slider.dispatchEvent(new Event("input", { bubbles: true }));
    await drawn;
    await frame();
    const end = performance.now();
    return [(end - start) / 1000, (end - root.dataset.arrived) / 1000];
}"""


def rival_script():
    esbuild = shutil.which("esbuild", path=ROOT / "js" / "node_modules" / ".bin")
    return subprocess.run(
        [esbuild, "--bundle", "--minify", "--format=esm"],
        input=f"const PRESET_K_VALUES = {list(PRESET_K_VALUES)};{RIVAL_SCRIPT}",
        cwd=ROOT / "js",
        check=True,
        capture_output=True,
        encoding="utf-8",
    ).stdout


def sweep(notebook, root):
    """The median times over a move to each stop, up and down again."""
    root.scroll_into_view_if_needed()
    preset_indices = [*range(len(PRESET_K_VALUES)), *reversed(range(len(PRESET_K_VALUES) - 1))]
    times = []
    for preset_index in preset_indices:
        times.append(root.evaluate(MOVE, [preset_index, PRESET_K_VALUES[preset_index]]))
        notebook.execute("pass")
    return [statistics.median(column) for column in zip(*times, strict=True)]


def main():
    with open_notebook(EXPLAIN, "e", "exec(rival)\nRival()") as notebook:
        notebook.execute(f"rival = {RIVAL.format(esm=rival_script())!r}")
        notebook.run_all()
        explorer = notebook.page.locator(".xi-explorer")
        expect(explorer).to_have_attribute("data-filled", "true", timeout=100_000)
        ours, _ = sweep(notebook, explorer)
        theirs, in_page = sweep(notebook, notebook.page.locator(".rival"))
    print_header()
    work = "slider move to painted frame, wine"
    print_row(work, ours, "a new Altair spec per move", theirs, "≥ 4×")
    print_row(work, ours, "the page's part of that alone", in_page)


if __name__ == "__main__":
    main()
