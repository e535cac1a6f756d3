"""Patches -> vectors; their store; other tools' files."""
