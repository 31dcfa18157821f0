"""The parts of Android that the lab process plays for its devices: logs, dumps, services."""
