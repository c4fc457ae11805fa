"""The cutting-plane driver and its masters."""
