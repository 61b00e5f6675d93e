from playwright.sync_api import expect

from app import EXAMPLES


def test_a_run_on_webgpu_matches_the_reference(app):
    app.visit("?example=towers&device=cpu&view=kernels")
    app.button("Run here").click()
    app.button("Plan for this GPU and run").click()
    expect(app.inspector.locator(".success, .warning")).to_contain_text("The outputs match the reference")
    expect(app.figure("Traced time")).to_be_visible()
    expect(app.view.get_by_role("columnheader", name="Measured")).to_be_visible()
    expect(app.view.get_by_text("not run")).to_have_count(0)


def test_the_browser_compiles_every_kind_of_hardware_kernel(app):
    app.visit()
    app.drop(EXAMPLES.parent / "crates/gantry/tests/stored/program.hlo")
    app.planned()
    app.button("Run here").click()
    expect(app.inspector.locator(".success, .warning")).to_contain_text("The outputs match the reference")


def test_without_webgpu_everything_else_works(app):
    app.page.add_init_script("delete Navigator.prototype.gpu")
    app.visit("?example=lstm")
    expect(app.button("Run here")).to_be_disabled()
    for tab in ("Timeline", "Memory", "Kernels", "Graph"):
        app.tab(tab)
