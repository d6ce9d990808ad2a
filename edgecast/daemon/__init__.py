"""The roadside service: its loop, the engine and the store behind it, and the uplink."""
