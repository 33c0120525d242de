"""The default model as a function of time. docs/time.md states the method."""
