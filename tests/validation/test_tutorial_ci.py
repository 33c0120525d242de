"""docs/tutorials/ci.md, step by step."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/tutorials/ci.md"


@pytest.mark.usefixtures("no_drawing", "no_cluster", "no_physical_fit")
def test_the_tutorial_does_what_it_says(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("validation.properties.selftest_checks", lambda shown: [])
    runs = []
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        first, *rest = block.splitlines()
        if kind == "diff":
            path, (old, new) = Path(first.split()[1]), rest
            path.write_text(path.read_text().replace(old[1:], new[1:]))
        elif kind != "sh":
            Path(first.split()[1]).write_text(block)
        for line in re.findall("^lisa-noise (.*)", block, re.MULTILINE):
            command, _, status = line.partition("# status")
            runs.append(cli(*shlex.split(command)))
            assert runs[-1].status == int(status or 0), line
    _, _, accepted, edited = runs
    assert "known failures in 2 of 2 scenarios" in accepted.out
    assert "Regressed" in edited.checks["clean.regression"]["detail"]

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "my_model", raising=False)
    test = runpy.run_path("test_noise.py")["test_my_model"]
    assert test.pytestmark[0].args[1] == ["clean", "bump", "selftest"]
    with pytest.raises(pytest.xfail.Exception, match="Known failure"):
        test("bump")
