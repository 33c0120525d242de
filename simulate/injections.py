"""What a simulation can hold besides steady test-mass and OMS noise.

Days count from the first sample. An `snr` is the optimal signal-to-noise ratio against the
test-mass and OMS noise of the whole record, at the levels of `Noise`.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from lisa_noise.constants import DAY, LINKS, XYZ
from lisa_noise.errors import InputError, require_between, require_one_of

MAX_DAYS = 731
FREQUENCIES = (1e-5, 2)  # of a line, a bump or a binary [Hz]
MAX_SNR = 1e6
MAX_DECAY = 1e4  # of a kick [s]
MAIN_NOISES = ("testmass", "oms")
EXTRA_NOISES = ("backlink", "tmi_readout", "ref_readout")
ALL = "all"
FWHM_OVER_SIGMA = math.sqrt(8 * math.log(2))  # of a Gaussian


@dataclass(frozen=True)
class Tone:
    """An instrumental line: a sinusoid in one channel.

    Attributes
    ----------
    frequency : float
        In Hz.
    channel : str
        "X", "Y" or "Z".
    snr : float
        The optimal signal-to-noise ratio over the whole record.
    """

    frequency: float = 0.012
    channel: str = "X"
    snr: float = 30.0

    def __post_init__(self) -> None:
        require_between("A line's frequency", self.frequency, *FREQUENCIES, "Hz")
        require_one_of("A line's channel", self.channel, XYZ)
        require_between("A line's snr", self.snr, 0, MAX_SNR)


@dataclass(frozen=True)
class Bump:
    """Extra noise in one channel, whose PSD is a Gaussian in frequency.

    Attributes
    ----------
    frequency : float
        The centre [Hz].
    channel : str
        "X", "Y" or "Z".
    width : float
        The full width at half maximum, as a share of `frequency`.
    height : float
        The added PSD over the channel's own, at the centre: 1 doubles it.
    """

    frequency: float = 0.01
    channel: str = "X"
    width: float = 0.1
    height: float = 1.0

    def __post_init__(self) -> None:
        require_between("A bump's frequency", self.frequency, *FREQUENCIES, "Hz")
        require_one_of("A bump's channel", self.channel, XYZ)
        require_between("A bump's width", self.width, 1e-3, 1)
        require_between("A bump's height", self.height, 0, 1e6)

    @property
    def sigma(self) -> float:
        """The Gaussian's standard deviation [Hz]."""
        return self.width * self.frequency / FWHM_OVER_SIGMA


@dataclass(frozen=True)
class Binary:
    """A monochromatic Galactic binary, seen by the moving constellation.

    Attributes
    ----------
    frequency : float
        Of the wave [Hz].
    snr : float
        The optimal signal-to-noise ratio over the whole record.
    right_ascension, declination : float
        In radians. The defaults point to the Galactic centre.
    inclination : float
        Of the orbit, in radians: 0 is face on.
    """

    frequency: float = 0.006
    snr: float = 100.0
    right_ascension: float = 4.65
    declination: float = -0.51
    inclination: float = 1.0

    def __post_init__(self) -> None:
        require_between("A binary's frequency", self.frequency, *FREQUENCIES, "Hz")
        require_between("A binary's snr", self.snr, 0, MAX_SNR)
        require_between("A binary's right_ascension", self.right_ascension, -6.3, 6.3, "radians")
        require_between("A binary's declination", self.declination, -1.571, 1.571, "radians")
        require_between("A binary's inclination", self.inclination, 0, 3.142, "radians")


@dataclass(frozen=True)
class CommonNoise:
    """One more noise, of which two links receive the very same samples.

    Attributes
    ----------
    links : tuple of two str
        Two of "12", "23", "31", "13", "32" and "21".
    noise : str
        "oms" or "testmass": the noise whose curve it has, and where it enters.
    factor : float
        Its amplitude over the mean amplitude of that noise.
    """

    links: tuple[str, ...] = ("12", "13")
    noise: str = "oms"
    factor: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "links", tuple(self.links))
        for link in self.links:
            require_one_of("A common noise's link", link, LINKS)
        if len(self.links) != 2 or self.links[0] == self.links[1]:
            raise InputError(f"A common noise has the links {self.links}, but needs two links.")
        require_one_of("A common noise's noise", self.noise, MAIN_NOISES)
        require_between("A common noise's factor", self.factor, 0, 1e3)


@dataclass(frozen=True)
class Bend:
    """A smooth factor on the PSD of one noise, on all its links.

    Attributes
    ----------
    noise : str
        "testmass" or "oms".
    factors : tuple of float
        The factor at 2 to 20 frequencies, log-spaced from 0.1 to 100 mHz. A cubic spline joins
        their logarithms, and is level at both ends and beyond them.
    """

    noise: str = "testmass"
    factors: tuple[float, ...] = (1.3, 1.0)

    def __post_init__(self) -> None:
        object.__setattr__(self, "factors", tuple(self.factors))
        require_one_of("A bend's noise", self.noise, MAIN_NOISES)
        require_between("A bend's number of factors", len(self.factors), 2, 20)
        for factor in self.factors:
            require_between("A bend's factor", factor, 0.1, 10)


@dataclass(frozen=True)
class Step:
    """A sudden and lasting change in the level of the instrument's noise.

    Attributes
    ----------
    day : float
        When it happens.
    factor : float
        On the amplitude.
    noise : str
        "testmass", "oms", "backlink", "tmi_readout", "ref_readout", or "all" for every noise of
        the instrument, bumps and common noises too. Waves from the sky never change with it.
    link : str
        One of "12", "23", "31", "13", "32" and "21", or "all".
    """

    day: float = 3.5
    factor: float = 1.2
    noise: str = ALL
    link: str = ALL

    def __post_init__(self) -> None:
        require_between("A step's day", self.day, 0, MAX_DAYS)
        _check_change("A step", self)


@dataclass(frozen=True)
class Drift:
    """A change in the level of the instrument's noise, by the same share each day.

    Attributes
    ----------
    factor : float
        On the amplitude at the end, which it then keeps.
    start, stop : float
        The days on which it begins and ends. By default it spans the record.
    noise, link : str
        What changes, as for `Step`.
    """

    factor: float = 1.2
    start: float = 0.0
    stop: float | None = None
    noise: str = ALL
    link: str = ALL

    def __post_init__(self) -> None:
        require_between("A drift's start", self.start, 0, MAX_DAYS)
        if self.stop is not None:
            require_between("A drift's stop", self.stop, self.start, MAX_DAYS)
        _check_change("A drift", self)


def _check_change(name: str, change: Step | Drift) -> None:
    require_between(f"{name}'s factor", change.factor, 1e-3, 1e3)
    require_one_of(f"{name}'s noise", change.noise, (ALL, *MAIN_NOISES, *EXTRA_NOISES))
    require_one_of(f"{name}'s link", change.link, (ALL, *LINKS))


@dataclass(frozen=True)
class Glitch:
    """A Gaussian pulse of acceleration on one test mass, of a chosen loudness.

    Attributes
    ----------
    day : float
        When it peaks.
    snr : float
        The optimal signal-to-noise ratio.
    link : str
        The link on whose receiving bench the test mass is.
    seconds : float
        The pulse's standard deviation [s].
    """

    day: float = 3.0
    snr: float = 50.0
    link: str = "12"
    seconds: float = 30.0

    def __post_init__(self) -> None:
        require_between("A glitch's day", self.day, 0, MAX_DAYS)
        require_between("A glitch's snr", self.snr, 0, MAX_SNR)
        require_one_of("A glitch's link", self.link, LINKS)
        require_between("A glitch's seconds", self.seconds, 1, 3600)


@dataclass(frozen=True)
class Kick:
    """A glitch like LISA Pathfinder's: the acceleration (velocity t / decay^2) exp(-t / decay).

    Attributes
    ----------
    day : float
        When it begins.
    velocity : float
        What the test mass gains in all, of either sign [m/s].
    link : str
        The link on whose receiving bench the test mass is.
    decay : float
        In seconds.
    """

    day: float = 3.0
    velocity: float = 3.1e-13
    link: str = "12"
    decay: float = 0.45

    def __post_init__(self) -> None:
        require_between("A kick's day", self.day, 0, MAX_DAYS)
        require_between("A kick's velocity", self.velocity, -1e-6, 1e-6, "m/s")
        require_one_of("A kick's link", self.link, LINKS)
        require_between("A kick's decay", self.decay, 0, MAX_DECAY, "s")


@dataclass(frozen=True)
class Gap:
    """Missing samples: NaN in a series, flagged in a file.

    Attributes
    ----------
    day : float
        When it begins.
    seconds : float
        How long it lasts [s].
    """

    day: float = 3.0
    seconds: float = 100.0

    def __post_init__(self) -> None:
        require_between("A gap's day", self.day, 0, MAX_DAYS)
        require_between("A gap's seconds", self.seconds, 0.25, MAX_DAYS * DAY)


# The fields of `Injections` that are lists, and what they list.
ITEMS = {
    "lines": Tone,
    "bumps": Bump,
    "binaries": Binary,
    "glitches": Glitch,
    "steps": Step,
    "gaps": Gap,
    "kicks": Kick,
    "drifts": Drift,
    "common": CommonNoise,
    "bends": Bend,
}


@dataclass(frozen=True)
class Injections:
    """Everything added to a simulation. The truth includes all but the glitches and the gaps.

    Attributes
    ----------
    lines, bumps, binaries : sequence of Tone, of Bump, of Binary
        Narrow features.
    foreground : float
        The Galactic foreground's power, over its nominal level.
    backlink, tmi_readout, ref_readout : float
        The noise of the fibre, and of the test-mass and reference interferometers, on all benches
        [m/sqrt(Hz)]. lisainstrument's defaults are 3e-12, 1.42e-12 and 3.32e-12.
    glitches, kicks : sequence of Glitch, of Kick
        Transients on the test masses.
    steps, drifts : sequence of Step, of Drift
        Changes of level.
    gaps : sequence of Gap
        Missing data.
    common : sequence of CommonNoise
        Noises that two links share.
    bends : sequence of Bend
        Departures from the textbook curves.
    modulation : bool
        Whether the foreground comes from the Galaxy's shape, and so changes through the year.
        Otherwise it is isotropic and steady.
    background, background_slope : float
        An isotropic background of the energy density background (f / 3 mHz)^background_slope.
    random_bend : float
        Draw a `Bend` for each of the two noises, whose PSD then departs by up to this share.
    pathfinder_glitches : bool
        Draw kicks from LISA Pathfinder's population.
    scheduled_gaps : bool
        Draw gaps from the mission's schedule.
    mission : bool
        Draw those glitches and gaps, and drifts and steps of single links, and add the foreground.
    """

    lines: tuple[Tone, ...] = ()
    bumps: tuple[Bump, ...] = ()
    binaries: tuple[Binary, ...] = ()
    foreground: float = 0.0
    backlink: float = 0.0
    tmi_readout: float = 0.0
    ref_readout: float = 0.0
    glitches: tuple[Glitch, ...] = ()
    steps: tuple[Step, ...] = ()
    gaps: tuple[Gap, ...] = ()
    kicks: tuple[Kick, ...] = ()
    drifts: tuple[Drift, ...] = ()
    common: tuple[CommonNoise, ...] = ()
    bends: tuple[Bend, ...] = ()
    modulation: bool = True
    background: float = 0.0
    background_slope: float = 0.0
    random_bend: float = 0.0
    pathfinder_glitches: bool = False
    scheduled_gaps: bool = False
    mission: bool = False

    def __post_init__(self) -> None:
        for name, kind in ITEMS.items():
            object.__setattr__(self, name, _items(name, getattr(self, name), kind))
        require_between("foreground", self.foreground, 0, 1e6)
        for name in EXTRA_NOISES:
            require_between(name, getattr(self, name), 0, 1e-6, "m/sqrt(Hz)")
        require_between("background", self.background, 0, 1e-3)
        require_between("background_slope", self.background_slope, -3, 5)
        require_between("random_bend", self.random_bend, 0, 3)
        for name in ("modulation", "pathfinder_glitches", "scheduled_gaps", "mission"):
            if getattr(self, name) not in (True, False):
                raise InputError(f"{name} is {getattr(self, name)!r}, but true or false is needed.")
        for noise in (change.noise for change in self.changes):
            if noise in EXTRA_NOISES and not getattr(self, noise):
                raise InputError(
                    f"A step or a drift changes {noise}, but {noise} is 0. Give it an amplitude."
                )

    @property
    def changes(self) -> tuple[Step | Drift, ...]:
        """The steps and the drifts."""
        return (*self.steps, *self.drifts)


def _items(name: str, given: Iterable[object], kind: type) -> tuple[object, ...]:
    """The list `name` as a tuple, once each item is known to be a `kind`."""
    items = tuple(given) if isinstance(given, Iterable) else None
    if items is None or not all(isinstance(item, kind) for item in items):
        raise InputError(f"{name} is {given!r}, but a list of {kind.__name__} is needed.")
    return items
