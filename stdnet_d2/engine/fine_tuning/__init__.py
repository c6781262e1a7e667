"""`stdnet-d2 train --data`: a model for the user's footage, in the minutes given."""

from .run import Request, fine_tune

__all__ = ["Request", "fine_tune"]
