"""What `import`, `rename` and `forget` ask of a unit, and the local socket on which a daemon hears it."""
