"""The two papers' studies, on the user's own roads.

track (the engine's pass) -> flow | travel (forecasts) -> scoring -> results -> tables | report
"""
