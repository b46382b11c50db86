"""Checked settings, the identity of a run, and the stable names of built-in parts."""
