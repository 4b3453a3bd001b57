"""A folder of monitors: writing it from a database or from files, and running it."""
