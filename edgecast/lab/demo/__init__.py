"""`edgecast demo`: the sample, played through a broker and the real daemon."""
