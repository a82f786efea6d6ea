"""From a traced QNode to a primitive, and from that to MLIR."""
