"""The offline program: reads data, fits and validates the models, and publishes a version."""
