"""From PennyLane's measurements to readouts, and to the code that follows them."""
