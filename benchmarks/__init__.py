"""Side-by-side measurements of speed, memory and control quality."""
