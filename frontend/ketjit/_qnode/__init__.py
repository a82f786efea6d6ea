"""The call of a QNode: its transforms, its options and its executions."""
