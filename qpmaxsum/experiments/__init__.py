"""The experiments of the paper, on data that need no download."""
