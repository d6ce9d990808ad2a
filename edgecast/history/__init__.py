"""The commands that look after a unit's history: import, backup, rename and forget."""
