import json
import re

from playwright.sync_api import expect

from app import EXAMPLES, SMALL


def test_an_example_shows_the_native_plan(app, gantry, tmp_path):
    app.visit()
    app.page.get_by_role("button", name=re.compile("^mlp")).click()
    app.planned()
    native = tmp_path / "native.json"
    report = json.loads(gantry("plan", EXAMPLES / "mlp.hlo", "--device", "webgpu", "--json", "--save", native))
    expect(app.figure("Kernels")).to_have_text(str(report["kernels"]))

    app.click_on("product ·")
    expect(app.kind).to_have_text("Kernel · product")
    step = next(step for step in report["steps"] if step["name"] == app.title.inner_text())
    expect(app.fact("Workgroups")).to_have_text(" × ".join(map(str, step["workgroups"])))
    expect(app.fact("Workgroup size")).to_have_text(" × ".join(map(str, step["workgroup_size"])))
    for heading in ("Instructions", "Reads", "Writes"):
        expect(app.inspector.get_by_role("heading", name=heading)).to_be_visible()
    app.inspector.get_by_text("WGSL").click()
    expect(app.inspector.locator("details[open] pre")).to_contain_text("@compute")

    saved = app.export("Plan", tmp_path)
    assert saved.read_text().strip() == native.read_text().strip()
    assert json.loads(gantry("run", "--plan", saved, "--json"))["dispatches"] == report["kernels"]


def test_three_clicks_lead_to_the_python_line_of_the_largest_buffer(app, gantry):
    report = json.loads(gantry("plan", EXAMPLES / "transformer_train.hlo", "--device", "webgpu", "--json"))
    largest = report["peak"]["buffers"][0]
    source = largest["source"]
    app.visit()
    app.page.get_by_role("button", name=re.compile("^transformer_train")).click()
    app.rows.first.click()
    expect(app.title).to_have_text(largest["name"])
    app.inspector.get_by_role("button", name=f"programs.py:{source['line']}").first.click()
    expect(app.kind).to_have_text("Python line")
    expect(app.inspector).to_contain_text(
        (EXAMPLES / "programs.py").read_text().splitlines()[source["line"] - 1].strip()
    )


def test_a_selection_shows_in_every_view_and_in_the_address(app):
    app.visit("?example=towers&device=h100&fusion=simple&view=timeline")
    expect(app.view.locator(".legend")).to_contain_text("critical path")
    app.click_on("product ·")
    expect(app.kind).to_have_text("Kernel · product")
    name = app.title.inner_text()
    expect(app.selected_rows).to_contain_text(name)
    expect(app.inspector.get_by_role("heading", name="At the same time")).to_be_visible()
    app.tab("Kernels")
    expect(app.selected_rows).to_contain_text(name)
    app.tab("Source")
    expect(app.page.locator(".line.marked", has_text=f"{name} = ")).to_be_in_viewport()

    app.tab("Graph")
    app.choose("Focus", "1")
    expect(app.canvas).to_have_attribute("aria-label", re.compile(r"of [2-5] boxes"))
    expect(app.page).to_have_url(re.compile(r"example=towers&device=h100&fusion=simple&focus=1&select=step-\d+"))
    app.page.reload()
    expect(app.title).to_have_text(name)

    app.tab("Memory")
    app.click_on("· temp")
    expect(app.kind).to_have_text("Buffer · temp")
    app.tab("Kernels")
    expect(app.selected_rows).to_have_count(1)
    app.click_on("product ·")
    expect(app.kind).to_have_text("Kernel · product")


def test_an_edge_says_why_it_was_not_fused(app):
    app.visit()
    app.paste(SMALL)
    app.click_on("→")
    expect(app.inspector).to_contain_text("Not fused, because")
    app.button("Instructions").click()
    expect(app.canvas).to_have_attribute("aria-label", "Graph of 4 boxes")
    app.click_on("first → bent")
    expect(app.inspector).to_contain_text("Fused: the value passes inside one kernel")


def test_groups_open_and_search_finds_what_they_hide(app):
    app.visit("?example=inception&level=instructions")
    app.button("Close all groups").click()
    expect(app.canvas).to_have_attribute("aria-label", re.compile(r"of \d boxes"))
    closed = app.drawn()
    app.page.mouse.dblclick(*app.click_on("Double-click"))
    expect(app.canvas).not_to_have_attribute("aria-label", f"Graph of {closed} boxes")
    for query, kind in [("reduce-window", "Instruction · reduce-window"), ("f32[5,5,8,16]", "Instruction · parameter")]:
        app.search(query)
        expect(app.kind).to_have_text(kind)
    lines = (EXAMPLES / "programs.py").read_text().splitlines()
    app.search(f"programs.py:{next(n for n, line in enumerate(lines, 1) if 'conv_general_dilated' in line)}")
    expect(app.kind).to_have_text("Python line")
    app.choose("Colour", "Colour by time")
    expect(app.view.locator(".legend")).to_contain_text("modelled")


def test_the_table_sorts_and_memory_lists_any_step(app):
    app.visit("?example=train_step&view=kernels")
    app.view.get_by_role("columnheader", name="Step").click()
    expect(app.rows.first.get_by_role("gridcell").first).to_have_text("0")
    app.view.get_by_role("columnheader", name="Step").click()
    expect(app.rows.first.get_by_role("gridcell").first).to_have_text(str(int(app.figure("Kernels").inner_text()) - 1))
    app.tab("Memory")
    expect(app.view.locator(".caption")).to_contain_text("At the peak")
    app.canvas.click(position={"x": 80, "y": 40})
    expect(app.view.locator(".caption")).to_contain_text("At step 0")


def test_the_keyboard_is_enough(app):
    app.visit("?example=mlp")
    app.drawn()
    app.page.keyboard.press("1")
    expect(app.canvas).to_be_focused()
    app.page.keyboard.press("ArrowDown")
    expect(app.kind).not_to_have_text("Plan")
    first = app.title.inner_text()
    app.page.keyboard.press("ArrowDown")
    expect(app.title).not_to_have_text(first)
    app.page.keyboard.press("Backspace")
    expect(app.title).to_have_text(first)
    app.page.keyboard.press("Escape")
    expect(app.kind).to_have_text("Plan")
    app.page.keyboard.press("/")
    app.page.keyboard.type("maximum\n")
    expect(app.kind).to_have_text("Instruction · maximum")


def test_the_theme_follows_the_system_into_the_canvas(app):
    app.visit("?example=mlp")
    red = "document.querySelector('canvas').getContext('2d').getImageData(0, 0, 1, 1).data[0]"
    app.page.wait_for_function(f"{red} > 200")
    app.page.emulate_media(color_scheme="dark")
    app.page.wait_for_function(f"{red} < 50")
