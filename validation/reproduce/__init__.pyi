from .analysis import run as run
