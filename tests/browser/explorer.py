"""Page object for an explorer: locators, actions, and layout and accessibility checks."""

from pathlib import Path

from playwright.sync_api import expect

AXE_PATH = Path(__file__).parents[2] / "js" / "node_modules" / "axe-core" / "axe.min.js"

_FIND_LAYOUT_ERRORS = """(root) => {
    const errors = [];
    const content = root.shadowRoot;
    const isOutside = (box, bounds) =>
        box.left < bounds.left - 1 || box.right > bounds.right + 1 || box.top < bounds.top - 2 ||
        box.bottom > bounds.bottom + 2;
    const frame = root.getBoundingClientRect();
    for (const element of content.querySelectorAll("button, select, input, p, strong, .xi-chart")) {
        const box = element.getBoundingClientRect();
        if (!element.checkVisibility()) continue;
        if (box.left < frame.left || box.right > frame.right) {
            errors.push(`overflow: ${element.outerHTML}`);
        }
    }
    for (const svg of content.querySelectorAll("svg")) {
        const texts = [...svg.querySelectorAll("text")]
            .filter((text) => text.textContent.trim() && text.getAttribute("opacity") !== "0")
            .map((text) => ({
                text: text.textContent,
                box: text.getBoundingClientRect(),
                isRotated: text.getAttribute("transform").includes("rotate"),
            }));
        for (const [index, a] of texts.entries()) {
            const isClippedBy = (element) => isOutside(a.box, element.getBoundingClientRect());
            if ([svg, svg.parentElement].some(isClippedBy)) errors.push(`clipped: ${a.text}`);
            for (const b of texts.slice(0, index)) {
                const overlapX = Math.min(a.box.right, b.box.right) - Math.max(a.box.x, b.box.x);
                const overlapY = Math.min(a.box.bottom, b.box.bottom) - Math.max(a.box.y, b.box.y);
                if (overlapX > 1 && overlapY > 3 && !a.isRotated && !b.isRotated) {
                    errors.push(`overlap: ${a.text} / ${b.text}`);
                }
            }
        }
    }
    return errors;
}"""

_FIND_SERIOUS_VIOLATIONS = """async (root) => (await axe.run(root)).violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)"""


class ExplorerDriver:
    def __init__(self, container):
        self.root = container.locator(".xi-explorer")
        self.page = self.root.page

    def wait_until_idle(self, k=None):
        """Wait until no update is pending and, if given, `k` is drawn. Return self."""
        if k is not None:
            expect(self.root).to_have_attribute("data-k", str(k))
        expect(self.root).to_have_attribute("aria-busy", "false")
        return self

    def get_by_role(self, role, name):
        return self.root.get_by_role(role, name=name, exact=True)

    def get_panel(self, panel_id):
        return self.root.locator(f"[data-panel={panel_id}]")

    def get_chart(self, name):
        return self.root.locator(f"[data-chart={name}] svg")

    def get_chart_text(self, chart, text):
        return self.get_chart(chart).get_by_text(text, exact=True).first

    @property
    def profile_title(self):
        return self.get_panel("profile").locator("strong")

    def get_chart_texts(self, chart):
        return self.wait_until_idle().get_chart(chart).locator("text").all_text_contents()

    def open_tab(self, name):
        """Open the tab `name`, after the question that holds it."""
        tab = self.page.get_by_role("tab", name=name, exact=True, include_hidden=True)
        question = self.root.locator("[role=tablist]").filter(has=tab).get_attribute("aria-label")
        if question != "Questions":
            self.get_by_role("tab", question).click()
        self.get_by_role("tab", name).click()
        expect(self.root.get_by_role("tabpanel", name=name)).to_be_visible()
        return self.wait_until_idle()

    def open_more_settings(self):
        button = self.get_by_role("button", "More settings")
        if button.get_attribute("aria-expanded") == "false":
            button.click()
        return self

    def iterate_tabs(self):
        tabs = self.wait_until_idle().root.locator(".xi-subtab-bar [role=tab]")
        for name in ["Findings"] * self.get_by_role(
            "tab", "Findings"
        ).count() + tabs.all_text_contents():
            self.open_tab(name)
            yield name

    def find_layout_errors(self):
        """Return visible error messages, and clipped, overflowing or overlapping elements."""
        errors = self.root.get_by_role("alert").all_text_contents()
        return errors + self.wait_until_idle().root.evaluate(_FIND_LAYOUT_ERRORS)

    def find_accessibility_violations(self):
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE_PATH.read_text(encoding="utf-8"))
        return self.root.evaluate(_FIND_SERIOUS_VIOLATIONS)
