"""The checks of `lisa-noise validate` as ordinary pytest tests."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import pytest

from lisa_noise.files import PathLike
from validation import wording
from validation.check import Check, worst_first
from validation.settings import config, layered
from validation.suite.file import SuiteSettings, read_suite

if TYPE_CHECKING:
    from validation.results import Results

NEVER_REQUIRED = ("blocked", "findings")  # the families whose checks are all findings

type Function = Callable[..., Any]


def suite(
    *estimators: Function, out: PathLike | None = None, **options: Any
) -> Callable[[str], None]:
    """Make pytest tests of an estimator. They share one run, which the first of them starts.

    There is a test for each family of checks or, with ``suite="standard"``, for each scenario.

    Parameters
    ----------
    *estimators : callable
        Functions from a `TimeSeries` to an estimate. The first is under test, and with none, our
        own fit is.
    out : path, optional
        Where to write the run folder. By default none is written.
    **options
        Those of a settings file, such as `quick`, `suite` and `baseline`.

    Returns
    -------
    callable
        The parametrised test. Give it a name that starts with ``test_``.

    Examples
    --------
    >>> test_my_model = suite(estimate, suite="standard", quick=True, baseline="baseline.json")
    """
    results = cache(partial(_run, options, estimators, out))
    settings = config.build(SuiteSettings, layered(options))
    if settings.suite is None:
        idle = NEVER_REQUIRED if options.get("baseline") else (*NEVER_REQUIRED, "regression")
        names = [family for family in wording.FAMILIES if family not in idle]
    else:
        names = [entry.name for entry in read_suite(settings.suite).chosen(settings.only)]
        names.append("selftest")

    @pytest.mark.parametrize("family", names)
    def test(family: str) -> None:
        __tracebackhide__ = True
        _assert_passed([check for check in results().checks if check.family == family])

    return test


def _run(
    options: Mapping[str, Any], estimators: Sequence[Function], out: PathLike | None
) -> "Results":
    from validation.report.folder import check_folder, write_run
    from validation.request import resolve
    from validation.run import run
    from validation.suite.running import run_suite

    if options.get("suite"):
        return run_suite(options, estimators, out)
    request = resolve(options, estimators)
    if out is None:
        return run(request)
    check_folder(out, fits=request.fit_names)
    results = run(request)
    write_run(out, results, results.files)
    return results


def _assert_passed(checks: Sequence[Check]) -> None:
    from validation.baselines.known import KNOWN

    __tracebackhide__ = True
    troubles = [check for check in worst_first(checks) if check.required and check.troubled]
    if troubles:
        lines = [f"{wording.status_name(check)}: {wording.outcome(check)}" for check in troubles]
        pytest.fail("\n".join([*lines, troubles[0].causes]), pytrace=False)
    for check in checks:
        if check.finding and KNOWN in check.detail:
            pytest.xfail(wording.outcome(check))
    if not any(check.required and check.status == "pass" for check in checks):
        pytest.skip(f"not applicable. {checks[0].detail if checks else ''}")
