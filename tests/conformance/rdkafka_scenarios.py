"""Short scenarios for confluent-kafka. They print what they see, which must not depend on the library."""

import sys
import time

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

BASE = {"bootstrap.servers": sys.argv[1], "log_level": 3}
PATIENCE = 60
admin = AdminClient(BASE)


def create(topic, partitions):
    # Kafka's default retention would delete the records whose timestamps are fixed.
    admin.create_topics([NewTopic(topic, partitions, 1, config={"retention.ms": "-1"})])[topic].result()
    until(lambda: [p.leader > 0 for p in admin.list_topics(topic).topics[topic].partitions.values()]
          == [True] * partitions)


def until(holds, *members):
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, "it never came about"
        for member in members:
            member.poll(0.02)


def consumer(group, **settings):
    more = {name.replace("_", "."): value for name, value in settings.items()}
    return Consumer({**BASE, "group.id": group, "auto.offset.reset": "earliest", "heartbeat.interval.ms": 100, **more})


def describe(message):
    if message.error():
        return message.error().name(), message.offset()
    return message.partition(), message.offset(), message.key(), message.value(), message.headers()


def code_of(call):
    try:
        return call()
    except KafkaException as error:
        return error.args[0].name()


def records():
    create("py-records", 1)
    producer = Producer(BASE)
    for key, value, headers in [(None, None, None), (b"", b"", [("h", None), ("h", b"")]), (b"k", b"\0v", [("a", b"1")])]:
        producer.produce("py-records", value, key, headers=headers or [], timestamp=1700000000000,
                         on_delivery=lambda error, message: print(error, message.offset(), message.timestamp()))
    print(producer.flush(PATIENCE), code_of(lambda: producer.produce("py-records", b"x" * 2000000)))
    reader = consumer("py-records", enable_partition_eof=True, enable_auto_commit=False)
    first = TopicPartition("py-records", 0)
    reader.assign([first])
    print(reader.position([first])[0].offset, code_of(lambda: reader.commit(asynchronous=False)))
    print([describe(reader.poll(PATIENCE)) for _ in range(4)])
    print(reader.commit(asynchronous=False)[0].offset, reader.committed([first], PATIENCE)[0].offset)
    print(reader.get_watermark_offsets(first, PATIENCE))
    print([reader.offsets_for_times([TopicPartition("py-records", 0, at)], PATIENCE)[0].offset for at in (0, 1800000000000)])
    reader.seek(TopicPartition("py-records", 0, 2))
    print(describe(reader.poll(PATIENCE)))
    reader.close()


def partitioners():
    create("py-keys", 12)
    for partitioner in ["consistent_random", "consistent", "murmur2_random", "murmur2", "fnv1a_random", "fnv1a"]:
        producer = Producer({**BASE, "partitioner": partitioner})
        keys = [f"key-{number}é" * (number % 5 + 1) for number in range(30)] + ([] if "random" in partitioner else [None, ""])
        placed = [None] * len(keys)
        for index, key in enumerate(keys):
            producer.produce("py-keys", "", key,
                             on_delivery=lambda _, message, index=index: placed.__setitem__(index, message.partition()))
        producer.flush(PATIENCE)
        print(partitioner, placed)


def eager_rebalances():
    create("py-eager", 4)
    stories = {"a": [], "b": []}
    members = {name: consumer("py-eager", client_id=name) for name in stories}
    for (name, member), expected in zip(members.items(), [1, 4]):
        def tell(sign, story=stories[name]):
            return lambda _, partitions: story.append((sign, [each.partition for each in partitions]))
        member.subscribe(["py-eager"], on_assign=tell("+"), on_revoke=tell("-"))
        until(lambda count=expected: len(stories["a"]) + len(stories["b"]) == count, *members.values())
    print([(group.state, group.protocol, len(group.members)) for group in admin.list_groups("py-eager", PATIENCE)]
          if hasattr(admin, "list_groups") else "")
    members["b"].close()
    until(lambda: len(stories["a"]) == 5, members["a"])
    members["a"].close()
    print(stories)


def transactions():
    create("py-transactions", 1)
    source = consumer("py-transactions", enable_auto_commit=False)
    source.subscribe(["py-records"])
    producer = Producer({**BASE, "transactional.id": "py"})
    producer.init_transactions(PATIENCE)
    for value, end in [("aborted", producer.abort_transaction), ("committed", producer.commit_transaction)]:
        source.poll(PATIENCE)
        producer.begin_transaction()
        producer.produce("py-transactions", value)
        producer.flush(PATIENCE)
        producer.send_offsets_to_transaction(source.position(source.assignment()), source.consumer_group_metadata(), PATIENCE)
        end(PATIENCE)
        print(source.committed(source.assignment(), PATIENCE)[0].offset)
    reader = consumer("py-reader")
    reader.assign([TopicPartition("py-transactions", 0)])
    print(describe(reader.poll(PATIENCE)))
    heir = Producer({**BASE, "transactional.id": "py"})
    producer.begin_transaction()
    producer.produce("py-transactions", "fenced")
    producer.flush(PATIENCE)
    heir.init_transactions(PATIENCE)
    print(code_of(lambda: producer.commit_transaction(PATIENCE)))
    for each in (source, reader):
        each.close()


def topics():
    for request in [NewTopic("py-keys", 1, 1), NewTopic("bad name", 1, 1), NewTopic("py-wide", 1, 9),
                    NewTopic("py-odd", 1, 1, config={"no.such": "1"})]:
        print(code_of(admin.create_topics([request])[request.topic].result))
    print(code_of(admin.create_partitions([NewPartitions("py-keys", 2)])["py-keys"].result))
    print([code_of(admin.delete_topics([name])[name].result) for name in ("py-keys", "py-never")])


for scenario in (records, partitioners, eager_rebalances, transactions, topics):
    print("==", scenario.__name__)
    scenario()
