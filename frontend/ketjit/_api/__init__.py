"""`qjit`, with its options and signatures."""
