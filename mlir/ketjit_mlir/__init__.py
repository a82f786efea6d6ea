"""The `quantum` and `gradient` dialects, their passes, and the `ketjit-opt` command."""
