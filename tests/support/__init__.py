"""A real Twokey server for the Python tests, with people and agents to use it."""
