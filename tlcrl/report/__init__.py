"""Compares controllers with a network's own plan, and writes the answer as one page."""
