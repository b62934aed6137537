"""DISCO: features from the instances of classes of objects on the screen (section 2.4)."""

from .features import Disco

__all__ = ["Disco"]
