"""The library's self-test: laws that it obeys on any input, and the inputs to try them on."""

from validation.properties.laws import LAWS
from validation.properties.selftest import law_check, selftest_checks

__all__ = ["LAWS", "law_check", "selftest_checks"]
