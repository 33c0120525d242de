"""The checks of `lisa-noise validate` as ordinary pytest tests.

test_my_model = validation.testing.suite(my_estimator, quick=True)
"""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import pytest

from lisa_noise.files import PathLike
from validation import wording
from validation.check import worst_first

if TYPE_CHECKING:
    from validation.results import Results

FAMILIES = ("convergence", "properties", "selftest", "nulls", "whitening", "accuracy", "regression")


def suite(
    *estimators: Callable[..., Any], out: PathLike | None = None, **options: Any
) -> Callable[[str], None]:
    """A test for each family of checks, all from one run, which the first of them starts.

    `options` are those of config.toml. With `out`, the run folder is written there.
    """

    @cache
    def results() -> "Results":
        from validation.report.folder import check_folder, write_run
        from validation.request import resolve
        from validation.run import run

        request = resolve(options, estimators)
        if out is not None:
            check_folder(out, fits=request.fit_names)
        done = run(request)
        if out is not None:
            write_run(out, done, done.files)
        return done

    @pytest.mark.parametrize("family", FAMILIES if options.get("baseline") else FAMILIES[:-1])
    def test(family: str) -> None:
        __tracebackhide__ = True
        checks = [check for check in results().checks if check.family == family and check.required]
        if troubles := [
            check for check in worst_first(checks) if check.status in ("fail", "inconclusive")
        ]:
            lines = [
                f"{wording.status_name(check)}: {wording.outcome(check)}" for check in troubles
            ]
            pytest.fail("\n".join([*lines, troubles[0].causes]), pytrace=False)
        if not any(check.status == "pass" for check in checks):
            pytest.skip(f"not applicable. {checks[0].detail if checks else ''}")

    return test
