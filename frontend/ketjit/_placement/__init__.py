"""Where a QNode runs: on which devices of a mesh, and on the CPU whatever JAX's back end is."""
