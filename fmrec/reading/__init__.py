"""The one path by which ratings, items, users, pairs and test files are read."""
