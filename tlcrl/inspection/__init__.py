"""Looking at scenarios and runs, and fetching or building scenarios."""
