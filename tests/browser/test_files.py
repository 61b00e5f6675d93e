import json
import subprocess

from playwright.sync_api import expect

from app import EXAMPLES, SMALL


def test_a_dump_folder_offers_its_modules(app, tmp_path):
    scheduled = SMALL.replace("small", "jit_step, is_scheduled=true")
    (tmp_path / "module_0001.jit_other.before_optimizations.txt").write_text(SMALL.replace("small", "jit_other"))
    (tmp_path / "module_0002.jit_step.cpu_after_optimizations.txt").write_text(scheduled)
    (tmp_path / "module_0002.jit_step.o").write_bytes(b"\0\1\2")
    app.visit()
    app.drop(tmp_path)
    expect(app.title).to_have_text("jit_step")
    expect(app.page.locator(".figure", has_text="Kernels")).to_contain_text("imported")
    app.choose("Module", "module_0001.jit_other (as given to XLA)")
    expect(app.title).to_have_text("jit_other")


def test_a_saved_plan_and_a_trace_reopen(app, gantry, tmp_path):
    plan, trace = tmp_path / "plan.json", tmp_path / "trace.json"
    gantry("run", EXAMPLES / "towers.hlo", "--backend", "gpu", "--save", plan, "--trace", trace)
    app.visit()
    app.page.locator("#files").set_input_files(plan)
    app.planned()
    assert json.loads(app.export("Plan", tmp_path).read_text()) == json.loads(plan.read_text())
    predicted = json.loads(app.export("Timeline", tmp_path).read_text())["traceEvents"]
    steps = {step["name"] for step in json.loads(plan.read_text())["steps"]}
    assert {event["name"] for event in predicted if event["ph"] == "X"} == steps
    app.drawn()
    assert app.export("image", tmp_path).read_bytes().startswith(b"\x89PNG")

    app.visit()
    app.drop(trace)
    expect(app.figure("Traced time")).to_be_visible()
    expect(app.view.get_by_role("columnheader", name="Measured")).to_be_visible()


def test_other_files_are_refused_with_the_cause(app, tmp_path):
    app.visit()
    for name, content, cause in [
        ("model.hlo.gz", b"\x1f\x8b\x08\0", "compressed"),
        ("cut.hlo", SMALL[:150].encode(), "cut off"),
        ("plan.json", b'{"format": 99}', "format 99"),
    ]:
        (tmp_path / name).write_bytes(content)
        app.drop(tmp_path / name)
        expect(app.alert).to_contain_text(cause)


def test_an_address_cannot_make_the_page_ask_another_origin(app):
    # The same test server, by its other name.
    app.visit(f"?open={app.url.replace('127.0.0.1', 'localhost')}program.json")
    expect(app.alert).to_contain_text("is not on this server")


def test_gantry_view_opens_its_program_with_its_options(app, program, gantry):
    flags = [str(EXAMPLES / "softmax.mlir"), "--device", "a100", "--fusion", "off"]
    with subprocess.Popen([program, "view", *flags, "--no-open"], stdout=subprocess.PIPE, text=True) as server:
        try:
            app.page.goto(server.stdout.readline().strip())
            expect(app.figure("Kernels")).to_have_text(str(json.loads(gantry("plan", *flags, "--json"))["kernels"]))
            expect(app.page.get_by_role("combobox", name="Device")).to_have_value("a100")
        finally:
            server.terminate()
