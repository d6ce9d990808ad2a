"""Replay each file as a site of its own.

jobs -> local | cluster -> scorecard
"""
