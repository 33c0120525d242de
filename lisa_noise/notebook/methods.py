"""The methods that a fit has for interactive work. Each one's logic is in a file beside this."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.notebook import summary
from lisa_noise.notebook.comparison import Comparison, compare
from lisa_noise.notebook.realisation import realisation
from lisa_noise.notebook.snr import waveform_snr
from lisa_noise.result.result import Result
from lisa_noise.series import TimeSeries

if TYPE_CHECKING:
    import xarray


class Interactive(Result):
    """A result that can be drawn, compared, tabulated and displayed."""

    def plot(
        self,
        kind: Literal["psd", "matrix", "time"] = "psd",
        ax: Any = None,
        *,
        data: TimeSeries | None = None,
        f: ArrayLike | None = None,
        channel: str | None = None,
        label: str | None = None,
    ) -> Any:
        """Draw the fit with its 90% credible band.

        Parameters
        ----------
        kind : {"psd", "matrix", "time"}
            Each channel's PSD against frequency; the same with the coherencies, in p x p panels;
            or the PSD at a few frequencies against time.
        ax : matplotlib.axes.Axes, optional
            Where to draw; for "matrix", p x p of them. By default, in a new figure.
        data : TimeSeries, optional
            Samples whose averaged periodogram is drawn as points, against frequency.
        f : array_like, shape (frequency,), optional
            The frequencies to draw [Hz].
        channel : str, optional
            The one channel to draw. By default "psd" draws all, and "time" the first.
        label : str, optional
            This fit's name in the legend.

        Returns
        -------
        matplotlib.axes.Axes or ndarray of them
        """
        from lisa_noise.notebook.plots import plot

        return plot(self, kind, ax, data, f, channel, label)

    def compare(self, reference: Any) -> Comparison:
        """Measure this fit against another one.

        Parameters
        ----------
        reference : Fit
            Or anything else with `spectrum(f)`, such as a simulation's truth. It may have another
            band, or the other basis.

        Returns
        -------
        Comparison
            With `kl` [nats], `ratio` and `plot()`.
        """
        return compare(self, reference)

    def to_xarray(
        self, f: ArrayLike | None = None, t: ArrayLike | None = None, draws: int = 0
    ) -> "xarray.Dataset":
        """Return the fit as labelled arrays.

        Parameters
        ----------
        f : array_like, shape (frequency,), optional
            Frequencies [Hz]. By default about a thousand, which resolve the nulls and the lines.
        t : array_like, shape (time,), optional
            Times on the data's clock [s], as for `spectrum`.
        draws : int
            How many posterior draws to include.

        Returns
        -------
        xarray.Dataset
            `spectrum`, `psd`, `coherency` and `draws`, along `frequency`, `channel`,
            `other_channel`, and `time` if `t` is given.
        """
        from lisa_noise.notebook.dataset import to_dataset

        return to_dataset(self, f, t, draws)

    def realisation(
        self, rng: np.random.Generator | int | None = None, dt: float | None = None
    ) -> TimeSeries:
        """Draw Gaussian noise with the fitted spectrum, from `start` to `stop`.

        Parameters
        ----------
        rng : numpy.random.Generator or int, optional
            Fixes the draw. Without it, every call gives another.
        dt : float, optional
            Time between samples [s]. The default is that of the fitted data.

        Returns
        -------
        TimeSeries
            Without gaps or transients. Outside the band, the spectrum keeps its value at the edge.
        """
        return realisation(self, np.random.default_rng(rng), dt)

    def snr(self, waveform: TimeSeries | ArrayLike, lines: bool = True) -> float:
        """Return the optimal signal-to-noise ratio of a waveform in this noise, within the band.

        Parameters
        ----------
        waveform : TimeSeries or array_like, shape (channel, sample)
            The signal in the data's unit, in either basis or in some channels of one. A plain
            array is taken to have the fit's channels, `start` and time step.
        lines : bool
            Whether the fit's narrow lines count as noise. A binary that was still in the fitted
            data is one of them.

        Returns
        -------
        float
        """
        return waveform_snr(self, waveform, lines)

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str:
        return summary.as_html(self)
