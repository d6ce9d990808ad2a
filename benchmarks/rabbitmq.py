"""The daemon and the commands against a real RabbitMQ: python -m benchmarks.rabbitmq [--bin FOLDER]

It starts a RabbitMQ of its own in a scratch folder, on loopback only, and stops it again.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

from tests.support.broker import Client, free_port, wait_for
from tests.support.command import EDGECAST
from tests.support.daemon import LIVE, T0, Daemon, reading
from tests.support.site import traffic

CONFIG = """
listeners.tcp = none
mqtt.listeners.tcp.1 = 127.0.0.1:{port}
distribution.listener.interface = 127.0.0.1
definitions.import_backend = local_filesystem
definitions.local.path = {folder}/users.json
"""
LOOPBACK = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
EVERYTHING = {"vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}
USERS = {
    "vhosts": [{"name": "/"}],
    "users": [{"name": name, "password": name, "tags": []} for name in ("guest", "narrow")],
    "permissions": [{"user": name, **EVERYTHING} for name in ("guest", "narrow")],
    "topic_permissions": [
        {"user": "narrow", "vhost": "/", "exchange": "amq.topic", "write": ".*", "read": "^narrow"}
    ],
}
SOURCE = '[[source]]\nkind = "event"\ntopic = "{}/{{device}}"\ndetector = "{{device}}"\n'.format


@contextmanager
def rabbitmq(folder, path):
    port, epmd_port, node_port = free_port(), free_port(), free_port()
    (folder / "rabbitmq.conf").write_text(CONFIG.format(port=port, folder=folder))
    (folder / "users.json").write_text(json.dumps(USERS))
    (folder / "plugins").write_text("[rabbitmq_mqtt].")
    settings = {
        "PATH": path,
        "HOME": folder,
        "ERL_EPMD_ADDRESS": "127.0.0.1",
        "ERL_EPMD_PORT": epmd_port,
        "RABBITMQ_NODENAME": "edgecast@localhost",
        "RABBITMQ_DIST_PORT": node_port,
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": LOOPBACK,
        "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
        "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
        "RABBITMQ_MNESIA_BASE": folder / "data",
        "RABBITMQ_LOG_BASE": folder / "logs",
    }
    env = os.environ | {name: str(value) for name, value in settings.items()}
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        for name, opens in (("epmd", epmd_port), ("rabbitmq-server", port)):
            process = subprocess.Popen([name], env=env, stdout=log, stderr=log, start_new_session=True)
            stack.callback(end, process)
            wait_for(lambda: process.poll() is not None or is_open(opens), name, 180)  # noqa: B023
            assert process.poll() is None, (folder / "log").read_text()
            family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
            hosts = {s.laddr.ip for one in family for s in one.net_connections() if s.status == "LISTEN"}
            assert hosts <= {"127.0.0.1", "::1"}, hosts
        yield SimpleNamespace(port=port, url=f"mqtt://127.0.0.1:{port}")


def end(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def is_open(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def command(broker, *words):
    done = subprocess.run(
        [EDGECAST, *words, "--url", broker.url], capture_output=True, text=True, check=False
    )
    return done.stdout + done.stderr


def window(folder, broker):
    detectors, delays = [f"d{number}" for number in range(32)], []
    with Client(broker, LIVE) as client, Daemon(folder, broker.url):
        for number in range(8):
            time.sleep(1)
            began, messages = time.monotonic(), list(traffic(1, detectors, T0 + 300 * number))
            client.publish_all(messages)
            if number > 1:  # by then the unit knows its detectors
                client.wait(LIVE, lambda one, start=messages[0][1]["start"]: one["origin"] == start)
                delays.append(time.monotonic() - began)
    return max(delays) < 2, f"forecasts for 32 detectors left within {max(delays):.2f} s"


def pass_vehicles(client, topic, number, rate=4):
    for _ in range(number):
        client.publish(topic, {})
        time.sleep(1 / rate)


def vehicles(folder, broker):
    keys = {"site": "stream", "clock": "system", "extra": SOURCE("stream")}
    with Client(broker) as client, Daemon(folder, broker.url, **keys) as daemon:
        pass_vehicles(client, "stream/a", 80)
        client.publish(*reading("marker", int(time.time()) // 300 * 300 - 300, 1, site="stream"))
        began = time.time()
        daemon.wait_readings(1)
        behind = time.time() - began - 4  # a lone reading waits that long for its commit
    return behind < 2, f"after 20 s of 4 vehicles a second it was {max(behind, 0):.2f} s behind"


def queue(folder, broker):
    keys = {"site": "queue", "clock": "system", "extra": SOURCE("queue"), "interval": 60}
    with Client(broker) as client, Daemon(folder, broker.url, **keys) as daemon:
        daemon.stop()
        client.publish_all([("queue/a", {})] * 1005)
        began = time.monotonic()
        daemon.start()
        seconds = time.monotonic() - began
        pass_vehicles(client, "queue/a", 25, rate=20)
        daemon.wait(lambda: daemon.count("readings") and time.time() % 60 > 8, "the end of the minute")
        daemon.stop()
        logged = daemon.query("SELECT total(value) FROM readings")[0][0]
        rejected = daemon.status["rejected"]
    text = f"of 1,005 queued and 25 live events without stamps, {logged:.0f} were logged; {rejected}"
    return (logged, rejected) == (25, {"no_time": 1005}), f"{text}; online in {seconds:.1f} s"


def refusal(folder, broker):
    access = {"url": broker.url, "username": "narrow", "password": "narrow"}
    keys = {"site": "narrow", "extra": SOURCE("narrow"), "broker": access, "clock": "system"}
    with Client(broker) as client, Daemon(folder, **keys) as daemon:
        time.sleep(5)
        client.publish("narrow/a", {})
        time.sleep(1)
        daemon.stop()
        check = [EDGECAST, "check", "--config", daemon.config, "--seconds", "5"]
        heard = subprocess.run(check, capture_output=True, text=True, check=False).stdout
    fine = daemon.status["data_age"] is not None and not daemon.status["problems"]
    fine &= heard.rfind("listening") > heard.rfind("no connection")
    return fine, f"with readings/# refused, the source is heard; problems: {daemon.status['problems']}"


def dots(folder, broker):
    with Client(broker) as client, Daemon(folder, broker.url, site="cab.2") as daemon:
        client.publish(*reading("K1.2", T0, 7, site="cab.2"))
        daemon.wait_readings(1)
        logged = daemon.query("SELECT detector, value FROM readings")
        shown = "cab.2 " in command(broker, "watch", "--once", "--site", "cab.2")
    return logged == [("K1.2", 7)] and shown, f"site cab.2 logged {logged}"


def retained(folder, broker):
    with Daemon(folder, broker.url, site="named", accept_plans=True):
        (plan := folder / "plan.toml").write_text('out_of_service = ["a"]\n')
        time.sleep(1)
        answers = {
            "named in full": command(broker, "watch", "--once"),
            "online": command(broker, "watch", "--once", "--site", "named"),
            "name each unit in full": command(broker, "push", plan, "--site", "nam*"),
            "Took it: 1 unit": command(broker, "push", plan, "--site", "named"),
        }
    wrong = [answer for words, answer in answers.items() if words not in answer]
    return not wrong, f"watch and push reach a unit by its name, and say why not by a pattern {wrong or ''}"


def main():
    checks = {check.__name__: check for check in (window, vehicles, queue, refusal, dots, retained)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, help="the folder with rabbitmq-server and epmd, if not on PATH")
    parser.add_argument("--only", choices=checks, nargs="+", default=checks)
    options = parser.parse_args()
    path = os.pathsep.join([*([str(options.bin.resolve())] if options.bin else []), os.environ["PATH"]])
    if not shutil.which("rabbitmq-server", path=path):
        parser.error("there is no rabbitmq-server; benchmarks/README.md says how to get one")
    failures = 0
    with tempfile.TemporaryDirectory() as scratch, rabbitmq(Path(scratch), path) as broker:
        for name in options.only:
            try:
                passed, text = checks[name](Path(scratch, name), broker)
            except AssertionError as error:
                passed, text = False, str(error)
            failures += not passed
            print(f"{'ok' if passed else 'FAILED':<7}{name:<9}{text}", flush=True)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
