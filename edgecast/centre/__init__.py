"""`edgecast centre`: it keeps a copy of each unit's log, and shows the fleet. No unit runs it."""
