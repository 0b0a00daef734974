"""A change as data: applied to a snapshot, reversed, or printed. idkit never runs one."""
