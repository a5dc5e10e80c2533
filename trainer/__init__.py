"""`from trainer import train`.

The code lives in `fmrec.trainer`, where a project's own `trainer.py` cannot shadow it.
"""

from fmrec.trainer.pipeline import train

__all__ = ["train"]
