"""The floor for latency: it copies records over `serve`'s two hops, each in a transaction, and does nothing else.

Usage: relay BROKER INPUT PREFIX
"""

import sys
import time
from threading import Thread

from confluent_kafka import Consumer, Producer

from benches.kafka import READING, WRITING


def hop(broker: str, source: str, target: str) -> None:
    common = {"bootstrap.servers": broker}
    consumer = Consumer(common | READING | {"group.id": target})
    producer = Producer(common | WRITING | {"transactional.id": target})
    producer.init_transactions()
    consumer.subscribe([source])
    while True:
        records = [consumer.poll(), *consumer.consume(1000, timeout=0)]
        producer.begin_transaction()
        for record in records:
            producer.produce(target, key=record.key(), value=record.value())
        offsets = [position for position in consumer.position(consumer.assignment()) if position.offset >= 0]
        producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
        producer.commit_transaction()
        # As `serve` does, until the broker has written the markers.
        time.sleep(0.005)


def main(broker: str, source: str, prefix: str) -> None:
    Thread(target=hop, args=(broker, source, f"{prefix}.rekey"), daemon=True).start()
    hop(broker, f"{prefix}.rekey", f"{prefix}.emotions")


if __name__ == "__main__":
    main(*sys.argv[1:])
