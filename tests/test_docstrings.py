"""Every name in the user docs has a numpydoc docstring that covers its arguments."""

import dataclasses
import inspect
import re
import runpy
from functools import cached_property
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NAMES = runpy.run_path(ROOT / "docs/hooks.py")["public_names"]()
PAGES = "".join(
    page.read_text()
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.py"))
    if page.name != "development.md"
)


def documented(thing):
    """The names that head an entry of the sections Parameters and Attributes."""
    names, owners = set(), inspect.getmro(thing) if inspect.isclass(thing) else [thing]
    text = "\n".join(inspect.getdoc(owner) or "" for owner in owners)
    for section in re.split(r"^(?=\w+\n-+$)", text, flags=re.MULTILINE):
        if section.startswith(("Parameters\n", "Attributes\n")):
            heads = re.findall(r"^[*\w][^:\n]*", section, re.MULTILINE)[1:]
            names |= {name for head in heads for name in re.findall(r"\w+", head)}
    return names


def arguments(thing):
    if inspect.isfunction(thing):
        return set(inspect.signature(thing).parameters) - {"self", "cls"}
    if dataclasses.is_dataclass(thing):  # of a result, users see only some fields
        return {field.name for field in dataclasses.fields(thing) if field.repr}
    return set()


def members(kind):
    """The methods and properties that the docs mention."""
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        member = getattr(member, "__func__", member)
        ours = inspect.isfunction(member) or isinstance(member, property | cached_property)
        if ours and not name.startswith("_") and re.search(rf"\.{name}\b|`{name}\(", PAGES):
            yield name, member


def test_the_names_are_found_in_the_libraries_and_in_the_pages():
    assert {"lisa_noise.fit", "simulate.Scenario", "validation.testing.suite"} <= NAMES.keys()
    assert "spectrum" in dict(members(NAMES["lisa_noise.Fit"]))


@pytest.mark.parametrize("name", NAMES)
def test_a_name_in_the_docs_documents_its_arguments(name):
    things = {name: NAMES[name]}
    if inspect.isclass(NAMES[name]):
        things |= {f"{name}.{key}": member for key, member in members(NAMES[name])}
    assert not [key for key, thing in things.items() if not inspect.getdoc(thing)]
    missing = {key: sorted(arguments(thing) - documented(thing)) for key, thing in things.items()}
    assert not {key: names for key, names in missing.items() if names}
