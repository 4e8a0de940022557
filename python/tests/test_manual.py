"""The examples of the manual run."""

import pathlib
import re
import runpy
import subprocess
import sys

import pytest

ROOT = pathlib.Path(__file__).parents[2]


def run(page, folder, has_gpu):
    """Runs a page's examples as one script, and gives its names."""
    text = (ROOT / page).read_text(encoding="utf-8")
    examples = re.findall(r"^```python\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)
    script = folder / "example.py"
    chosen = (it for it in examples if has_gpu or not it.startswith("# Needs a GPU."))
    script.write_text("\n".join(chosen), encoding="utf-8")
    return runpy.run_path(str(script))


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_examples_run(page, tmp_path):
    assert "softmax" in run(page, tmp_path, has_gpu=False)


def test_the_example_of_images_runs(tmp_path):
    names = run("docs/images.md", tmp_path, has_gpu=False)
    assert len(names["means"]) == names["count"] > 1


def test_the_examples_of_clusters_run(tmp_path):
    """As a program, since the first starts its workers only then."""
    assert run("docs/clusters.md", tmp_path, has_gpu=False)["spread"].shape == (1000,)
    command = [sys.executable, tmp_path / "example.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert done.stdout.startswith("[[ 1.")


@pytest.mark.gpu
def test_examples_that_need_a_gpu_run(tmp_path):
    assert run("docs/python.md", tmp_path, has_gpu=True)["ours"].device == "gpu"
