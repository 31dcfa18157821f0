"""The one reader of YAML that users write.

Every scalar stays the text that was typed, so `1.20`, `off` and `0123` survive. The caller says
what each value should be, and a mistake names the file, the line and the key.
"""

from farm.user_yaml.node import Node, suggestion
from farm.user_yaml.reading import MAX_BYTES, parse_yaml, read_yaml

__all__ = ["MAX_BYTES", "Node", "parse_yaml", "read_yaml", "suggestion"]
