"""The largest inputs that are accepted. Past them, the answer is an immediate refusal."""

from lisa_noise.errors import InputError

MAX_VALUES = 100_000_000  # held at once: 800 MB, or two years of three channels at 0.5 Hz
MAX_CHANNELS = 8  # there are channels^2 functions to fit, and compiling takes time as channels^3
MAX_SEGMENTS = 100_000  # separate fits: ten minutes each of two years


def check_size(channels: int, samples: int) -> None:
    """Refuse a record too large to hold and transform."""
    if channels > MAX_CHANNELS:
        raise InputError(
            f"There are {channels} channels, but the limit is {MAX_CHANNELS}. Pick some of them."
        )
    if channels * samples > MAX_VALUES:
        raise InputError(
            f"The record has {samples:,} samples in each of {channels} channel(s), but the limit "
            f"is {MAX_VALUES:,} in all. Pick a time range, read it with a lower fmax, or pass "
            "open_record(path) to fit."
        )
