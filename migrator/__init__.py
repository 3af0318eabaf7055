"""Move Mojo code from hand-written low-precision floats to the native dtypes."""

__version__ = "0.1.0"
