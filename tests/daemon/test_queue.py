"""The queues of alerts and corrections, where Mosquitto cannot show it."""

from itertools import count
from types import SimpleNamespace

from edgecast.daemon.uplink.queue import MessageQueue, QueuePublisher
from edgecast.engine.records import Moment
from tests.support.site import OfflineUnit


def payloads(queue):
    found = []
    while first := queue.first():
        found.append(first[2])
        queue.remove(first[0])
    return found


def test_a_full_queue_keeps_the_newest_in_order_across_a_restart(tmp_path):
    unit = OfflineUnit(tmp_path)
    queue = MessageQueue(unit.alert_queue.kind, unit.store, unit.problems, max_bytes=200)
    for number in range(50):
        queue.append("topic", b"%d" % number)
        if number % 7 == 0:
            unit.commit(unit.now)
    assert "dropped" in unit.problems.current()
    unit.store.close()
    unit = OfflineUnit(tmp_path)
    kept = payloads(unit.alert_queue)
    assert 5 < len(kept) < 20
    assert kept == [b"%d" % number for number in range(50 - len(kept), 50)]


def test_a_broker_that_refuses_by_hanging_up_is_seldom_tried(tmp_path):
    unit, packet_ids = OfflineUnit(tmp_path), count(1)
    link = SimpleNamespace(free_slots=1, publish=lambda *_, **__: next(packet_ids))
    publisher = QueuePublisher(unit.alert_queue, link, unit.problems)
    unit.alert_queue.append("topic", b"active")
    for second in range(0, 86400, 5):
        publisher.send(Moment(0, second))
        if publisher.packet_id:
            publisher.link_lost(Moment(0, second))
    assert 3 < next(packet_ids) < 15
    assert "pattern write edgecast/%u/alert/#" in unit.problems.current()["alert_refused"]
    assert payloads(unit.alert_queue) == [b"active"]
