"""The roadside service: MQTT links, the store, the outbox and the loop."""
