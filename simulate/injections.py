"""What a simulation can hold besides test-mass and OMS noise. Days count from the first sample.

An `snr` is the optimal signal-to-noise ratio against the test-mass and OMS noise of the whole record.
"""

from dataclasses import dataclass

from lisa_noise.constants import DAY, XYZ
from lisa_noise.errors import require_between, require_one_of

LINKS = (
    "12",
    "23",
    "31",
    "13",
    "32",
    "21",
)  # receiver, then emitter; reversing the order reverses each link
MAX_DAYS = 731


@dataclass(frozen=True)
class Tone:
    """An instrumental line: a sinusoid in one channel."""

    frequency: float = 0.012  # [Hz]
    channel: str = "X"
    snr: float = 30.0

    def __post_init__(self) -> None:
        require_between("A line's frequency", self.frequency, 1e-5, 2, "Hz")
        require_one_of("A line's channel", self.channel, XYZ)
        require_between("A line's snr", self.snr, 0, 1e6)


@dataclass(frozen=True)
class Bump:
    """Extra noise in one channel, whose PSD is a Gaussian in frequency."""

    frequency: float = 0.01  # [Hz]
    channel: str = "X"
    width: float = 0.1  # full width at half maximum, over the frequency
    height: float = 1.0  # added PSD over the channel's own, at the centre: 1 doubles it

    def __post_init__(self) -> None:
        require_between("A bump's frequency", self.frequency, 1e-5, 2, "Hz")
        require_one_of("A bump's channel", self.channel, XYZ)
        require_between("A bump's width", self.width, 1e-3, 1)
        require_between("A bump's height", self.height, 0, 1e6)

    @property
    def sigma(self) -> float:
        """The Gaussian's standard deviation [Hz]."""
        return self.width * self.frequency / 2.3548200450309493


@dataclass(frozen=True)
class Binary:
    """A monochromatic Galactic binary, seen by the moving constellation. Angles are in radians."""

    frequency: float = 0.006  # of the wave [Hz]
    snr: float = 100.0
    right_ascension: float = 4.65  # with the declination, the Galactic centre
    declination: float = -0.51
    inclination: float = 1.0

    def __post_init__(self) -> None:
        require_between("A binary's frequency", self.frequency, 1e-5, 2, "Hz")
        require_between("A binary's snr", self.snr, 0, 1e6)
        require_between("A binary's right_ascension", self.right_ascension, -6.3, 6.3, "radians")
        require_between("A binary's declination", self.declination, -1.571, 1.571, "radians")
        require_between("A binary's inclination", self.inclination, 0, 3.142, "radians")


@dataclass(frozen=True)
class Glitch:
    """A kick to one test mass: a Gaussian pulse of acceleration."""

    day: float = 3.0
    snr: float = 50.0
    link: str = "12"
    seconds: float = 30.0  # the pulse's standard deviation

    def __post_init__(self) -> None:
        require_between("A glitch's day", self.day, 0, MAX_DAYS)
        require_between("A glitch's snr", self.snr, 0, 1e6)
        require_one_of("A glitch's link", self.link, LINKS)
        require_between("A glitch's seconds", self.seconds, 1, 3600)


@dataclass(frozen=True)
class Step:
    """A lasting change in the level of all the noise."""

    day: float = 3.5
    factor: float = 1.2  # on the amplitude

    def __post_init__(self) -> None:
        require_between("A step's day", self.day, 0, MAX_DAYS)
        require_between("A step's factor", self.factor, 1e-3, 1e3)


@dataclass(frozen=True)
class Gap:
    """Missing samples: NaN in a series, flagged in a file."""

    day: float = 3.0  # when it begins
    seconds: float = 100.0

    def __post_init__(self) -> None:
        require_between("A gap's day", self.day, 0, MAX_DAYS)
        require_between("A gap's seconds", self.seconds, 0.25, MAX_DAYS * DAY)


@dataclass(frozen=True)
class Injections:
    """Everything added to a simulation. The truth includes all but the glitches, steps and gaps."""

    lines: tuple[Tone, ...] = ()
    bumps: tuple[Bump, ...] = ()
    binaries: tuple[Binary, ...] = ()
    foreground: float = 0.0  # the Galactic foreground's power, over its nominal level
    backlink: float = 0.0  # fibre noise [m/sqrt(Hz)]; lisainstrument's default is 3e-12
    tmi_readout: float = 0.0  # test-mass interferometers [m/sqrt(Hz)]; there 1.42e-12
    ref_readout: float = 0.0  # reference interferometers [m/sqrt(Hz)]; there 3.32e-12
    glitches: tuple[Glitch, ...] = ()
    steps: tuple[Step, ...] = ()
    gaps: tuple[Gap, ...] = ()

    def __post_init__(self) -> None:
        for name in ("lines", "bumps", "binaries", "glitches", "steps", "gaps"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        require_between("foreground", self.foreground, 0, 1e6)
        for name in ("backlink", "tmi_readout", "ref_readout"):
            require_between(name, getattr(self, name), 0, 1e-6, "m/sqrt(Hz)")
