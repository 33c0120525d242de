"""One estimator on many scenarios: the suite's file, its run, and its page."""
