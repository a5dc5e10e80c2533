"""Answers questions from a loaded model. `Recommender` puts these parts together."""
