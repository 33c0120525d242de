"""One module per command: `add_arguments(parser)`, and `run(typed)`, which returns the exit status."""
