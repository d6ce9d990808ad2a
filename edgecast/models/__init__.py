"""Numerics on arrays, one method a file. Nothing here knows a detector or a clock."""
