"""What the site has beyond the pages in docs/: the README as its first page, and the API reference.

mkdocs.yml names this file, and tests/test_docstrings.py holds the same names to their docstrings.
"""

import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("lisa_noise", "simulate", "validation")
LIBRARIES = PACKAGES[:2]  # each lists its public names
FOR_DEVELOPERS = ("development.md",)  # the names on these pages are not for users
FIRST = ("index", "tutorials", "commands", "fitting", "time", "data", "conditioning", "simulation")
LAST = ("development", "CHANGELOG")  # the other pages come between, by name
PATH = rf"(?:{'|'.join(PACKAGES)})(?:\.\w+)*"


def public_names() -> dict[str, object]:
    """The functions and classes that the libraries list, or that the user docs name in full."""
    names = [f"{each}.{name}" for each in LIBRARIES for name in import_module(each).__all__]
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.py")]
    for page in sorted(page for page in pages if page.name not in FOR_DEVELOPERS):
        text = page.read_text(encoding="utf-8")
        names += re.findall(rf"(?<![\w/.-])({PATH}\.\w+)(?=[(`])", text)
        for module, imported in re.findall(rf"from ({PATH}) import ([\w, ]+)", text):
            names += [f"{module}.{name.strip()}" for name in imported.split(",")]
    found: dict[object, str] = {}
    for name in names:
        if not name.endswith((".py", ".md")):
            thing = pkgutil.resolve_name(name)
            if inspect.isclass(thing) or inspect.isfunction(thing):
                found.setdefault(thing, name)
    return {name: thing for thing, name in found.items() if _is_top_level(thing)}


def _is_top_level(thing: object) -> bool:
    return thing.__module__.startswith(PACKAGES) and "." not in thing.__qualname__


def _reference(package: str, names: dict[str, object]) -> str:
    parts = [f"# `{package}`"]
    for name in sorted(names, key=lambda name: (name.count("."), name.lower())):
        if name.startswith(f"{package}."):
            source = f"{names[name].__module__}.{names[name].__qualname__}"
            parts.append(f"::: {source}\n    options:\n      heading: {name}")
    return "\n\n".join(parts)


def on_files(files, config):
    """Add the generated pages, and put all in reading order."""
    from mkdocs.structure.files import File

    names = public_names()
    pages = {f"reference/{package}.md": _reference(package, names) for package in PACKAGES}
    for source, name in (("README.md", "index.md"), ("CHANGELOG.md",) * 2, ("LICENSE",) * 2):
        pages[name] = (ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
    for path in ROOT.glob("examples/*.py"):
        pages[f"examples/{path.name}"] = path.read_text(encoding="utf-8")
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))

    def place(name: str) -> tuple[int, str]:
        stem = re.split("[/.]", name)[0]
        order = [*FIRST, "", "reference", *LAST]
        return order.index(stem if stem in order else ""), name

    config.nav, folders = [], {}
    for name in sorted((file.src_uri for file in files.documentation_pages()), key=place):
        folder = name.rpartition("/")[0]
        if folder and folder not in folders:
            config.nav.append({folder.capitalize(): folders.setdefault(folder, [])})
        folders.get(folder, config.nav).append(name)
    return files


def on_page_markdown(markdown, page, **_):
    """On the site, what lies beside docs/ in the repository lies inside it."""
    up = "../" * page.file.src_uri.count("/")
    return markdown.replace(f"]({up}../", f"]({up}").replace(f"]({up}README.md", f"]({up}index.md")


def on_page_content(html, page, **_):
    """Defaults stand in the signatures. In a list, grouped arguments would all get the first's."""
    if not page.file.src_uri.startswith("reference/"):
        return html
    return re.sub(r",\s*default:\s*<code>.*?</code>\s*", "", html, flags=re.DOTALL)
