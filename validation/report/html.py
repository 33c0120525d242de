"""Results as one HTML page that needs no other file and no network."""

from base64 import b64encode
from collections.abc import Iterable

import jinja2

from validation import wording
from validation.check import Check, worst_first
from validation.content import Figure
from validation.report.text import families, troubles, xml_safe
from validation.results import Results
from validation.settings.config import to_toml


def render(results: Results) -> str:
    """The page. All text in `results` is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("validation.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"image": _image, "by_topic": _by_topic}
    return environment.get_template("page.html").render(
        results=results,
        settings=to_toml(results.settings),
        wording=wording,
        families=families(results),
        troubles=_by_topic(troubles(results)),
        main=[figure for section in results.sections for figure in section.figures if figure.main],
    )


def _by_topic(checks: Iterable[Check]) -> dict[str, list[Check]]:
    """Topics with trouble first, worst first; those without stay in their own order."""
    checks = list(checks)
    wrong = [check for check in worst_first(checks) if check.required and check.troubled]
    applicable = [check for check in checks if check.status != "not_applicable"]
    topics: dict[str, list[Check]] = {check.topic: [] for check in wrong + applicable + checks}
    for check in checks:
        topics[check.topic].append(check)
    return topics


def _image(figure: Figure) -> str:
    from validation.report.drawing import svg  # matplotlib takes most of a second

    return (
        "data:image/svg+xml;base64,"
        + b64encode(xml_safe(svg(figure)).encode(errors="replace")).decode()
    )
