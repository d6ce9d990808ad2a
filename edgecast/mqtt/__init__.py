"""Links to brokers. A `link` makes one `connection` after another, and each has its socket in `wire`."""
