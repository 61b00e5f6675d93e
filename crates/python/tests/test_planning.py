"""`gantry.plan`, `gantry.view` and the command."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import jax
import jax.numpy as jnp
import pytest

import gantry

GIB = 1 << 30
HUGE = jax.ShapeDtypeStruct((1 << 17, 1 << 17), jnp.float32)


def chain(x):
    hidden = jnp.tanh(x @ x)
    return hidden @ hidden


def command(*arguments):
    environment = {**os.environ, "PYTHONPATH": str(Path(gantry.__file__).parent.parent)}
    line = [sys.executable, "-m", "gantry", *arguments]
    return subprocess.run(line, env=environment, capture_output=True, text=True, check=False)


def test_a_plan_needs_only_shapes_and_names_source_lines():
    plan = gantry.plan(chain, HUGE, device="h100")
    assert (plan.device, plan.parameter_bytes, plan.output_bytes) == ("h100", 64 * GIB, 64 * GIB)
    assert plan.total_bytes == 192 * GIB == plan.report()["total_bytes"]
    assert f"test_planning.py:{chain.__code__.co_firstlineno + 1}" in str(plan)


@pytest.mark.parametrize("jit", [gantry.jit, jax.jit])
def test_a_jitted_function_brings_its_static_and_donated_arguments(jit):
    step = jit(lambda x, n: x * n, static_argnums=1, donate_argnums=0)
    assert gantry.plan(step, HUGE, 3, device="h100").total_bytes == 64 * GIB


def test_a_budget_that_is_not_met_lists_the_peak():
    with pytest.raises(gantry.Error, match=r"test_planning\.py"):
        gantry.plan(chain, HUGE, device="h100", memory_budget=130 * GIB)


def test_the_command_runs_a_saved_plan(tmp_path):
    gantry.plan(chain, jnp.ones((8, 8)), device="cpu").save(tmp_path / "plan.json")
    ran = command("run", "--plan", tmp_path / "plan.json", "--verify", "--json")
    assert json.loads(ran.stdout)["verify"]["passed"]
    assert command("plan", tmp_path / "absent.hlo").returncode == 1


def test_view_serves_the_program_with_source_lines_until_it_is_closed(tmp_path, monkeypatch):
    (tmp_path / "index.html").write_text("the page")
    monkeypatch.setenv("GANTRY_SITE", str(tmp_path))
    fetch = build_opener(ProxyHandler({})).open
    with gantry.view(chain, HUGE, device="a100", open_browser=False, block=False) as viewer:
        assert fetch(viewer.url).read() == b"the page"
        opened = json.load(fetch(viewer.url.split("?")[0] + "program.json"))
    assert opened["device"]["name"] == "a100"
    assert "test_planning.py" in opened["files"][0]["text"]
    with pytest.raises((URLError, ConnectionError, TimeoutError)):
        fetch(viewer.url, timeout=1)
