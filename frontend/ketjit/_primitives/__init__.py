"""ketjit's JAX primitives, with their rules for derivatives, batches and meshes."""
