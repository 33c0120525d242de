import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("lisa_noise", "simulate", "validation")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


SOURCES = {
    module_name(path): path for package in PACKAGES for path in (ROOT / package).rglob("*.py")
}


def imports(module):
    """Every module that it names, in functions too."""
    nodes = list(ast.walk(ast.parse(SOURCES[module].read_text())))
    found = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
        found |= {
            name if (name := f"{node.module}.{alias.name}") in SOURCES else node.module
            for alias in node.names
        }
    return found


def imported(package):
    return {
        name.partition(".")[0]
        for module in SOURCES
        if module.startswith(package)
        for name in imports(module)
    }


def test_imports_run_one_way():
    assert not imported("lisa_noise") & {
        "simulate",
        "validation",
        "lisaorbits",
        "lisainstrument",
        "pytdi",
    }
    assert "validation" not in imported("simulate")
    assert {"lisa_noise", "simulate"} <= imported("validation")


@pytest.mark.parametrize("depth", [2, 3], ids=["folders", "files"])
def test_no_imports_run_in_a_circle(depth):
    def part(name):
        return ".".join(name.split(".")[:depth])

    graph = defaultdict(set)
    for module in SOURCES:
        graph[part(module)] |= {part(name) for name in imports(module) if name in SOURCES} - {
            part(module)
        }
    assert part("lisa_noise.inference.record") in graph["lisa_noise.fitting"]
    TopologicalSorter(graph).prepare()  # raises on a cycle, and names it


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_in_the_docs_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
