"""The page as a user meets it."""

import re
from pathlib import Path

from playwright.sync_api import expect

from chromium import drop

EXAMPLES = Path(__file__).parents[2] / "examples"

SMALL = """HloModule small

ENTRY main {
  x = f32[64,64] parameter(0)
  first = f32[64,64] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  bent = f32[64,64] tanh(first)
  ROOT second = f32[64,64] dot(bent, bent), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}
"""


class App:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.inspector = page.get_by_role("complementary", name="Inspector")
        self.title = self.inspector.locator("h2")
        self.kind = self.inspector.locator(".kind")
        self.view = page.locator("[role=tabpanel]:not([hidden])")
        self.canvas = self.view.locator("canvas")
        self.rows = self.view.locator(".body .row")
        self.selected_rows = self.view.locator(".body .row[aria-selected=true]")
        self.text = page.get_by_role("textbox", name="Program text")
        self.alert = page.get_by_role("alert")

    def visit(self, query=""):
        self.page.goto(self.url + query)
        expect(self.page.locator(".header")).to_be_visible()
        if "example=" in query:
            self.planned()

    def planned(self):
        expect(self.page.locator("main[aria-busy=false]:not(.stale) .figure").first).to_be_visible()

    def drop(self, *paths):
        drop(self.page, *paths)

    def paste(self, text):
        self.page.evaluate(
            """(text) => {
                const clipboardData = new DataTransfer();
                clipboardData.setData("text/plain", text);
                document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
            }""",
            text,
        )

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()
        if name not in ("Source", "Compare"):
            self.drawn()

    def drawn(self):
        """Returns how many things the picture holds."""
        expect(self.canvas).to_have_attribute("aria-label", re.compile(r" of [1-9]"))
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return int(re.search(r"\d+", self.canvas.get_attribute("aria-label"))[0])

    def choose(self, control, value):
        self.page.get_by_role("combobox", name=control).select_option(value)

    def figure(self, label):
        return self.page.locator(".figure", has=self.page.locator("dt", has_text=label)).locator(".value")

    def fact(self, label):
        return self.inspector.locator(f"dt:text-is('{label}') + dd")

    def search(self, query):
        self.page.get_by_role("searchbox").fill(query)
        self.page.keyboard.press("Enter")

    def export(self, item, folder):
        self.button("Export").click()
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=item).click()
        path = folder / download.value.suggested_filename
        download.value.save_as(path)
        return path

    def click_on(self, tip):
        """Moves the pointer over the picture, down the middle first, until a tooltip matches. Then it clicks."""
        self.drawn()
        area = self.canvas.bounding_box()
        place = self.canvas.evaluate(FIND, tip)
        assert place, f"nothing in the picture has a tooltip like {tip}"
        self.page.mouse.click(area["x"] + place[0], area["y"] + place[1])
        return area["x"] + place[0], area["y"] + place[1]


FIND = """async (canvas, pattern) => {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    const tip = document.querySelector("[role=tooltip]");
    const move = (x, y) => canvas.dispatchEvent(new PointerEvent("pointermove", { clientX: left + x, clientY: top + y }));
    for (let column = 0; column < 40; column++) {
        const x = Math.round(width / 2 + (column % 2 ? -1 : 1) * Math.ceil(column / 2) * (width / 42));
        for (let y = 4; y < height; y += 8) {
            move(x, y);
            for (let turn = 0; turn < 20; turn++) await null;
            while (canvas.classList.contains("pointing") && tip.hidden) await new Promise((done) => setTimeout(done));
            if (!tip.hidden && new RegExp(pattern).test(tip.innerText)) return [x, y];
        }
    }
}"""
