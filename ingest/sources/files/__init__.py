"""Usage files and folders. A new format is a module here and a line in registry.py."""
