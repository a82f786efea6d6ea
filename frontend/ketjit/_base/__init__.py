"""What every other folder needs: errors, the state of tracing, and tools for jaxprs."""
