"""Filling notebooks without a browser, and making filled ones safe to hand on."""
