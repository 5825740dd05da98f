import java.nio.ByteBuffer;
import java.time.Duration;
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
  private final Admin admin;
  private final KafkaProducer<byte[], byte[]> producer;
  private final KafkaConsumer<ByteBuffer, ByteBuffer> consumer;

  KafkaBrokerLog(Workload workload, String address) throws Exception {
    this.workload = workload;
    admin = Admin.create(Map.of("bootstrap.servers", address));
    Map<String, String> settings = workload.synced ? Map.of("flush.messages", "1") : Map.of();
    admin.createTopics(List.of(new NewTopic(topic, 1, (short) 1).configs(settings))).all().get();
    producer =
        new KafkaProducer<>(
            Map.of("bootstrap.servers", address, "batch.size", 256 << 10, "send.buffer.bytes", -1),
            new ByteArraySerializer(),
            new ByteArraySerializer());
    consumer =
        new KafkaConsumer<>(
            Map.of("bootstrap.servers", address, "receive.buffer.bytes", -1),
            new ByteBufferDeserializer(),
            new ByteBufferDeserializer());
    // An empty value, so that connecting and finding the leader are not timed.
    producer.send(new ProducerRecord<>(topic, 0, null, new byte[0])).get();
  }

  @Override
  public void write() {
    for (int i = 0; i < workload.records; i++) {
      producer.send(new ProducerRecord<>(topic, 0, null, workload.nextValue()));
    }
  }

  /** It also ends the linger. A record that failed is found missing when the log is read. */
  @Override
  public void await() {
    producer.flush();
  }

  @Override
  public void startReading() {
    TopicPartition partition = new TopicPartition(topic, 0);
    consumer.assign(List.of(partition));
    consumer.seekToBeginning(List.of(partition));
    consumer.position(partition); // Connects.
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
