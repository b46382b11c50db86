"""The run folder: its only reader and writer, with its formats and their migrations."""
