"""The daemon's peer: subscribe and republish, after one synced commit if it is given a file."""

import socket
import sqlite3
import sys

import paho.mqtt.client as mqtt


def main(port, version, path=None):
    if path:
        db = sqlite3.connect(path, isolation_level=None)
        db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE log (payload)")

    def relay(client, _, message):
        if path:
            db.execute("INSERT INTO log VALUES (?)", (message.payload,))
        client.publish("out", message.payload, 1)

    protocol = mqtt.MQTTv5 if version == "5" else mqtt.MQTTv311
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=protocol)
    client.on_socket_open = lambda _c, _d, sock: sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.on_connect = lambda *_: client.subscribe("in", 1)
    client.on_subscribe = lambda *_: print("ready", flush=True)
    client.on_message = relay
    client.connect("127.0.0.1", int(port))
    client.loop_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
