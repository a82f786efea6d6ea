"""The ops of the `quantum` and `gradient` dialects, one class for each."""
