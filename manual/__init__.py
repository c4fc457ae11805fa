"""What builds the manual from the repository: `make docs`."""
