"""Virtual devices. Only the command line and the tests import this package."""
