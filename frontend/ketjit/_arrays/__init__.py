"""Lowers a circuit whose state is an array of XLA's: `simulator="xla"` and `shard_state`."""
