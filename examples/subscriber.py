import json
import sys

from paho.mqtt import subscribe


def show(client, userdata, message):
    if message.payload:  # an empty one clears a retained forecast
        sent = json.loads(message.payload)
        for step in sent["forecasts"]:
            print(sent["site"], sent["detector"], sent["quantity"], step["start"], step["value"], flush=True)


subscribe.callback(show, "edgecast/+/forecast/#", qos=1, hostname=sys.argv[1], port=int(sys.argv[2]))
