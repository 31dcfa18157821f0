from farm.cache import made_once

__all__ = ["made_once"]
