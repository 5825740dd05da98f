import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/** A topic on a real broker, through Kafka's own clients, with inlog's sizes of batch and poll. */
final class KafkaBrokerLog implements Log {
  private final Workload workload;
  private final String topic = "race-" + UUID.randomUUID();
  private final List<TopicPartition> partitions = new ArrayList<>();
  private final Admin admin;
  private final KafkaProducer<byte[], byte[]> producer;
  private final KafkaConsumer<ByteBuffer, ByteBuffer> consumer;

  KafkaBrokerLog(Workload workload, String address) throws Exception {
    this.workload = workload;
    admin = Admin.create(Map.of("bootstrap.servers", address));
    Map<String, String> settings = workload.synced ? Map.of("flush.messages", "1") : Map.of();
    NewTopic request = new NewTopic(topic, workload.partitions, (short) 1).configs(settings);
    admin.createTopics(List.of(request)).all().get();
    // The client reserves a whole batch for each partition, so all must fit into its 32 MiB.
    int batchBytes = Math.min(256 << 10, (16 << 20) / workload.partitions);
    // A thread cannot flush without waiting for the other threads' records, so it does not linger.
    int lingerMs = workload.threads > 1 ? 0 : 5;
    producer =
        new KafkaProducer<>(
            Map.of(
                "bootstrap.servers", address,
                "batch.size", batchBytes,
                "linger.ms", lingerMs,
                "send.buffer.bytes", -1),
            new ByteArraySerializer(),
            new ByteArraySerializer());
    consumer =
        new KafkaConsumer<>(
            Map.of("bootstrap.servers", address, "receive.buffer.bytes", -1),
            new ByteBufferDeserializer(),
            new ByteBufferDeserializer());
    // Empty values, so that connecting and finding the leaders are not timed.
    for (int partition = 0; partition < workload.partitions; partition++) {
      partitions.add(new TopicPartition(topic, partition));
      producer.send(new ProducerRecord<>(topic, partition, null, new byte[0]));
    }
    producer.flush();
  }

  private ProducerRecord<byte[], byte[]> nextRecord() {
    return workload.keyed
        ? new ProducerRecord<>(topic, workload.nextKey(), workload.nextValue())
        : new ProducerRecord<>(topic, 0, null, workload.nextValue());
  }

  @Override
  public void append() throws Exception {
    if (workload.threads > 1) {
      producer.send(nextRecord()).get();
    } else {
      Log.super.append();
    }
  }

  @Override
  public void write() {
    for (int i = 0; i < workload.records; i++) producer.send(nextRecord());
  }

  /** It also ends the linger. A record that failed is found missing when the log is read. */
  @Override
  public void await() {
    producer.flush();
  }

  @Override
  public void startReading() {
    consumer.assign(partitions);
    consumer.seekToBeginning(partitions);
    consumer.position(partitions.get(0)); // Connects.
  }

  @Override
  public long poll() {
    long total = 0;
    for (ConsumerRecord<ByteBuffer, ByteBuffer> record : consumer.poll(Duration.ofSeconds(1))) {
      total += record.value().remaining();
    }
    return total;
  }

  @Override
  public void close() throws Exception {
    consumer.close();
    producer.close();
    admin.deleteTopics(List.of(topic)).all().get();
    admin.close();
  }
}
