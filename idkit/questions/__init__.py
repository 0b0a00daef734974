"""Questions. Each is data, and its answer is a pure function of a snapshot."""
