"""Generated scenes: small objects of any look and speed, among all that is mistaken for them."""

from .chance import Chance
from .crowd import Crowd, Sighting
from .footage import write_scenes
from .grounds import Photo
from .objects import smallness
from .scene import Scene
from .sensor import Sensor

__all__ = ["Chance", "Crowd", "Photo", "Scene", "Sensor", "Sighting", "smallness", "write_scenes"]
