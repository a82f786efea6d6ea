"""Every private name of JAX and PennyLane that ketjit uses, and every patch."""
