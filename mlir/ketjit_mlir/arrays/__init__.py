"""Plans a circuit for a state that is an array of XLA's: on an accelerator, or in shards."""
