"""One module for each command, which reads its arguments and prints its results."""
