"""Hand a fit to other pipelines: as text, or for Mojito, lisatools and time-frequency analyses."""

from lisa_noise.export.exporting import FORMATS, export
from lisa_noise.export.tiles import TileCovariance, tile_covariance

__all__ = ["FORMATS", "TileCovariance", "export", "tile_covariance"]
