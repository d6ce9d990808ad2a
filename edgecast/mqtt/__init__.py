"""Links to brokers. Each is built on the next: link, connection, wire."""
