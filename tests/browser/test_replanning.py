import json
import re

from playwright.sync_api import expect

from app import EXAMPLES, SMALL


def test_settings_replan_and_compare_with_the_pinned_plan(app, gantry):
    def kernels(*flags):
        return str(json.loads(gantry("plan", EXAMPLES / "attention.hlo", "--json", *flags))["kernels"])

    fused, unfused = kernels("--device", "webgpu"), kernels("--device", "webgpu", "--fusion", "off")
    assert fused != unfused
    app.visit("?example=attention")
    app.button("Pin").click()
    app.choose("Fusion", "off")
    expect(app.figure("Kernels")).to_have_text(unfused)
    app.tab("Compare")
    expect(app.view.get_by_role("row", name=f"Kernels {fused} {unfused}")).to_be_visible()

    app.choose("Fusion", "auto")
    app.choose("Policy", "classic")
    app.choose("Device", "v100")
    expect(app.view.get_by_role("row", name="Device webgpu v100")).to_be_visible()
    expect(app.figure("Kernels")).to_have_text(kernels("--device", "v100", "--policy", "classic"))
    app.choose("Device", "cpu")
    app.tab("Kernels")
    expect(app.view.get_by_role("columnheader", name="Partitions")).to_be_visible()

    budget = app.page.get_by_role("textbox", name="Budget")
    for text, message in [("1 KiB", "over the memory budget"), ("lots", "`lots` is not a size")]:
        budget.fill(text)
        budget.press("Enter")
        expect(app.alert).to_contain_text(message)


def test_an_error_shows_in_place_and_an_edit_replans(app):
    app.visit()
    app.button("Paste or type").click()
    app.text.fill(SMALL.replace("tanh(first)", "tanh(frist)"))
    expect(app.page.locator(".line.faulty .gutter")).to_have_text("6")
    expect(app.alert).to_contain_text("frist")
    app.text.fill(SMALL)
    expect(app.figure("Kernels")).to_have_text("2")
    expect(app.alert).to_have_count(0)
    app.text.click(position={"x": 40, "y": 5 * 18 + 9})
    expect(app.title).to_have_text("bent")


def test_a_long_text_is_edited_in_pages(app, tmp_path):
    padded = SMALL.replace("  bent =", "  // naïve 🏗\n" * 7000 + "  bent =")
    (tmp_path / "long.hlo").write_bytes(b"\xef\xbb\xbf" + padded.replace("\n", "\r\n").encode())
    app.visit()
    app.drop(tmp_path / "long.hlo")
    app.planned()
    app.search("bent")
    app.tab("Source")
    expect(app.page.locator(".line.marked .gutter")).to_have_text("7006")
    app.text.fill(app.text.input_value().replace("tanh", "cosine"))
    expect(app.kind).to_have_text("Instruction · cosine")
    assert app.export("Program text", tmp_path).read_text("utf-8-sig") == padded.replace("tanh", "cosine")


def test_markup_in_names_stays_text(app, tmp_path):
    markup = "<img src=x onerror=alert(1)><b>bold"
    metadata = f', metadata={{op_name="jit(f)/{markup}/tanh" source_file="{markup}.py" source_line=3}}'
    path = tmp_path / f"{markup}.hlo"
    path.write_text(SMALL.replace("tanh(first)", f"tanh(first){metadata}"))
    app.visit()
    app.drop(path)
    app.planned()
    expect(app.page.locator(".program")).to_have_text(path.name)
    app.search("onerror")
    expect(app.fact("Scope")).to_have_text(f"jit(f)/{markup}/tanh")
    for tab in ("Timeline", "Memory", "Kernels", "Source"):
        app.tab(tab)
    expect(app.page.locator(".line.marked")).to_contain_text(markup)
    assert app.page.locator("img[src=x], b:has-text('bold')").count() == 0


def test_a_failed_planner_restarts_with_the_text(app):
    app.visit()
    app.paste(SMALL)
    app.planned()
    app.page.workers[0].evaluate("setTimeout(() => { throw new Error('out of luck') })")
    expect(app.alert).to_contain_text("out of luck")
    app.choose("Fusion", "off")
    expect(app.figure("Kernels")).to_have_text("3")
    app.tab("Source")
    expect(app.text).to_have_value(SMALL)


def test_long_work_can_be_cancelled(app):
    app.visit()
    app.paste(SMALL)
    app.drawn()
    app.page.workers[0].evaluate("onmessage = () => { for (;;); }; null")
    app.choose("Fusion", "off")
    app.page.get_by_role("status").get_by_role("button", name="Cancel").click()
    expect(app.alert).to_contain_text(re.compile("cancelled.*last good plan"))
    app.button("Plan again").click()
    expect(app.figure("Kernels")).to_have_text("3")
