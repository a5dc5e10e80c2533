"""Where models and live ratings are kept. The trainer and the service meet only here."""

DEFAULT_DATABASE = "data/fmrec.db"
