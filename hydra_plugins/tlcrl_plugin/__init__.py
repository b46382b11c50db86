"""Hydra finds sweepers and launchers only in this namespace."""
