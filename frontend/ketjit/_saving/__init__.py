"""Programs in files: what `QJIT.save` writes, and how JAX runs it."""
