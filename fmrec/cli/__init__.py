"""The `fmrec` command: a thin layer over the library, the trainer and the service."""
