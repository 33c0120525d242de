"""From a model and binned data to posterior draws."""
