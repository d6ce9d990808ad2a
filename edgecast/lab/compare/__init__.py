"""The two papers' studies, on the user's own roads.

series_data (the engine's pass) -> flow | travel (forecasts) -> scoring -> results -> tables | page
"""
