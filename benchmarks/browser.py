"""How the browser app bears large programs, and how large it is itself.

    cargo run -p gantry-site -- target/site
    python benchmarks/browser.py target/site [PROGRAM...]

It measures each program given, and then a generated one. It exits with 1 if a target is missed.
"""

import argparse
import gzip
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from chromium import drop, launch, serve

DOWNLOAD_BYTES = 2_500_000
GIVEN_SECONDS = 3.0
GENERATED_SECONDS = 8.0
TASK_MS = 200.0
FRAME_MS = 16.0
PAN_FRAMES = 30

# Times the main thread's long tasks, and all the script that handles the pointer or draws between two frames.
PROBE = """
const probe = (window.probe = { task: 0, frames: [], script: 0 });
new PerformanceObserver((list) => {
  for (const entry of list.getEntries()) probe.task = Math.max(probe.task, entry.duration);
}).observe({ type: "longtask" });
let began;
addEventListener("pointermove", () => (began = performance.now()), true);
addEventListener("pointermove", () => (probe.script += performance.now() - began));
const request = requestAnimationFrame;
window.requestAnimationFrame = (draw) =>
  request((time) => {
    const start = performance.now();
    draw(time);
    probe.frames.push(probe.script + performance.now() - start);
    probe.script = 0;
  });
window.nextFrame = () => new Promise((done) => request(() => setTimeout(done)));
"""
DRAWN = ".view:not([hidden]) canvas:not([aria-label*=' of 0 '])"


@dataclass
class Figure:
    name: str
    value: float
    limit: float
    unit: str

    def report(self) -> bool:
        is_met = self.value < self.limit
        print(f"{self.name:<58}{self.value:>8.2f} {self.unit:<3} of {self.limit:g}{'' if is_met else '  MISSED'}")
        return is_met


def generate(instructions: int) -> str:
    """A deep residual network with scopes and source lines, unrolled as JAX would leave it."""
    wide, row = "f32[256,512]", "f32[256]"
    lines = [f"  x0 = {wide} parameter(0)", "  zero = f32[] constant(0)"]
    layer = 0
    while len(lines) < instructions:
        n = layer
        body = [
            ("dense", f"w{n} = f32[512,512] parameter({2 * n + 1})"),
            ("dense", f"b{n} = f32[512] parameter({2 * n + 2})"),
            ("norm", f"square{n} = {wide} multiply(x{n}, x{n})"),
            ("norm", f"sum{n} = {row} reduce(square{n}, zero), dimensions={{1}}, to_apply=add"),
            ("norm", f"scale{n} = {row} rsqrt(sum{n})"),
            ("norm", f"scales{n} = {wide} broadcast(scale{n}), dimensions={{0}}"),
            ("norm", f"normal{n} = {wide} multiply(x{n}, scales{n})"),
            ("dense", f"dot{n} = {wide} dot(normal{n}, w{n}), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"),
            ("dense", f"biases{n} = {wide} broadcast(b{n}), dimensions={{1}}"),
            ("dense", f"biased{n} = {wide} add(dot{n}, biases{n})"),
            ("gate", f"tanh{n} = {wide} tanh(biased{n})"),
            ("gate", f"gated{n} = {wide} multiply(biased{n}, tanh{n})"),
            ("gate", f"x{n + 1} = {wide} add(x{n}, gated{n})"),
        ]
        for line, (scope, text) in enumerate(body, 1):
            place = f'source_file="network.py" source_line={line}'
            lines.append(f'  {text}, metadata={{op_name="jit(network)/layer_{n}/{scope}/op" {place}}}')
        layer += 1
    add = "add {\n  a = f32[] parameter(0)\n  b = f32[] parameter(1)\n  ROOT c = f32[] add(a, b)\n}"
    entry = "\n".join([*lines, f"  ROOT result = {wide} negate(x{layer})"])
    return f"HloModule network\n\n{add}\n\nENTRY main {{\n{entry}\n}}\n"


def download_size(site: Path) -> Figure:
    """All that planning needs. The runner is fetched only for a run, and an example only when it is opened."""
    files = [site / "index.html", *site.glob("static/*"), *site.glob("app*"), *site.glob("planner*")]
    size = sum(len(gzip.compress(file.read_bytes())) for file in files)
    return Figure("the planning app, gzipped", size / 1e6, DOWNLOAD_BYTES / 1e6, "MB")


def settle(page: Page) -> None:
    """Waits until the planner has answered all that was asked, by asking it something more."""
    search = page.get_by_role("searchbox")
    search.fill("no-such-name")
    page.wait_for_selector(".search .popup")
    search.fill("")
    page.wait_for_selector(".search .popup", state="hidden")
    page.wait_for_selector(DRAWN)
    page.evaluate("nextFrame()")


def slowest_frame(page: Page) -> float:
    """Drags the picture about, a step for each frame."""
    page.mouse.move(500, 260)
    page.mouse.down()
    page.evaluate("nextFrame().then(() => Object.assign(probe, { frames: [], script: 0 }))")
    for step in range(1, PAN_FRAMES + 1):
        page.mouse.move(500 - 6 * step, 260 - 4 * step)
        page.evaluate("nextFrame()")
    page.mouse.up()
    frames: list[float] = page.evaluate("probe.frames")
    if len(frames) < PAN_FRAMES // 2:
        raise SystemExit("dragging did not redraw the picture")
    return max(frames)


def measure(browser: Browser, url: str, program: Path, name: str, seconds: float) -> list[Figure]:
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(120_000)
    page.add_init_script(PROBE)
    page.goto(url, wait_until="networkidle")
    start = time.perf_counter()
    drop(page, program)
    page.locator(DRAWN).or_(page.get_by_role("alert")).wait_for()
    page.evaluate("nextFrame()")
    figures = [Figure(f"{name}: from the drop to the drawn graph", time.perf_counter() - start, seconds, "s")]
    if page.get_by_role("alert").count():
        raise SystemExit(f"{name}: {page.get_by_role('alert').inner_text()}")

    page.get_by_role("button", name="Instructions", exact=True).click()
    for _ in range(6):
        page.get_by_role("button", name="Open one more level").click()
    settle(page)
    boxes = page.locator(DRAWN).get_attribute("aria-label") or ""
    near = slowest_frame(page)
    page.get_by_role("button", name="Show all").click()
    frames = {boxes.lower(): max(near, slowest_frame(page))}
    for tab in ("Timeline", "Memory", "Kernels"):
        page.get_by_role("tab", name=tab).click()
        settle(page)
        page.get_by_role("button", name="Zoom in").click()
        frames[tab.lower()] = slowest_frame(page)
    page.locator(".view:not([hidden]) .body .row").first.click()
    page.get_by_role("tab", name="Source").click()
    page.wait_for_selector(".line.marked")
    page.evaluate("nextFrame()")
    figures += [Figure(f"{name}: slowest frame, {view}", ms, FRAME_MS, "ms") for view, ms in frames.items()]
    figures.append(Figure(f"{name}: longest task (0 if none took 50 ms)", page.evaluate("probe.task"), TASK_MS, "ms"))
    page.close()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("site", type=Path)
    parser.add_argument("programs", type=Path, nargs="*")
    parser.add_argument("--instructions", type=int, default=100_000, help="of the generated program; 0 for none")
    arguments = parser.parse_args()
    with serve(arguments.site) as url, sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        programs = [(path, path.stem, GIVEN_SECONDS) for path in arguments.programs]
        if arguments.instructions:
            generated = Path(folder, "generated.hlo")
            generated.write_text(generate(arguments.instructions))
            programs.append((generated, "generated", GENERATED_SECONDS))
        browser = launch(playwright)
        # For its first seconds, the browser's own processes compete with any page for the cores.
        browser.new_page().wait_for_timeout(3000)
        met = [download_size(arguments.site).report()]
        for program in programs:
            met += [figure.report() for figure in measure(browser, url, *program)]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
