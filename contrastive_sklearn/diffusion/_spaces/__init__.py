"""The spaces, one to a file. `base` holds the classes that they derive from."""
