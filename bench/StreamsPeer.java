import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;

/**
 * The workloads of rows/streams.cc on Kafka Streams. Arguments: map, count or join; the number of
 * records; the number of keys. Prints records a second, from the first record to the last commit,
 * of a second run in a warm JVM.
 */
public final class StreamsPeer {
  private static final String BROKER = System.getenv("INLOG_KAFKA");
  private static final String PREFIX = UUID.randomUUID() + "-";

  private StreamsPeer() {}

  private static void fill(String topic, long records, long keys, long firstMs) {
    final Map<String, Object> settings = Map.of("bootstrap.servers", BROKER, "batch.size", 262144);
    final byte[] value = new byte[100];
    final Random random = new Random(1);
    try (var producer =
        new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
      for (long i = 0; i < records; ++i) {
        random.nextBytes(value);
        final byte[] key = Long.toString(i * 7919 % keys).getBytes();
        producer.send(new ProducerRecord<>(PREFIX + topic, 0, firstMs + i + 1, key, value));
      }
    }
  }

  private static byte[] reversed(byte[] value) {
    final byte[] result = new byte[value.length];
    for (int i = 0; i < value.length; ++i) {
      result[i] = value[value.length - 1 - i];
    }
    return result;
  }

  private static byte[] halves(byte[] a, byte[] b) {
    final byte[] result = Arrays.copyOf(a, 100);
    System.arraycopy(b, 0, result, 50, 50);
    return result;
  }

  private static double run(Admin admin, String workload, String id, long records)
      throws Exception {
    final AtomicLong start = new AtomicLong();
    final StreamsBuilder builder = new StreamsBuilder();
    final KStream<byte[], byte[]> in = builder.<byte[], byte[]>stream(PREFIX + "in")
        .peek((key, value) -> {
          if (start.get() == 0) {
            start.set(System.nanoTime());
          }
        });
    final String out = PREFIX + "out";
    switch (workload) {
      case "map" -> in.mapValues(StreamsPeer::reversed).to(out);
      case "count" -> in.groupByKey().count().toStream().to(out, Produced.valueSerde(Serdes.Long()));
      default -> in.join(builder.<byte[], byte[]>table(PREFIX + "table"), (a, b) -> halves(a, b))
          .to(out);
    }
    final Properties settings = new Properties();
    settings.put("application.id", id);
    settings.put("bootstrap.servers", BROKER);
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("state.dir", System.getenv("INLOG_PEER_STATE"));
    settings.put("default.key.serde", Serdes.ByteArraySerde.class);
    settings.put("default.value.serde", Serdes.ByteArraySerde.class);
    // As large as inlog's, which makes it faster than with its default.
    settings.put("producer.batch.size", 262144);
    final TopicPartition input = new TopicPartition(PREFIX + "in", 0);
    try (KafkaStreams streams = new KafkaStreams(builder.build(), settings)) {
      streams.start();
      while (!streams.state().hasStartedOrFinishedShuttingDown()) {
        Thread.sleep(25);
        final var committed =
            admin.listConsumerGroupOffsets(id).partitionsToOffsetAndMetadata().get().get(input);
        if (committed != null && committed.offset() >= records) {
          return records * 1e9 / (System.nanoTime() - start.get());
        }
      }
    }
    throw new IllegalStateException("Kafka Streams has stopped");
  }

  public static void main(String[] arguments) throws Exception {
    final long records = Long.parseLong(arguments[1]);
    final long keys = Long.parseLong(arguments[2]);
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", BROKER))) {
      admin.createTopics(List.of("in", "table", "out").stream()
          .map(name -> new NewTopic(PREFIX + name, 1, (short) 1)).toList()).all().get();
      final long firstMs = System.currentTimeMillis() - records - keys;
      fill("table", keys, keys, firstMs);
      fill("in", records, keys, firstMs + keys);
      run(admin, arguments[0], PREFIX + "warm", records);
      System.out.println(run(admin, arguments[0], PREFIX + "timed", records));
      admin.deleteTopics(admin.listTopics().names().get().stream()
          .filter(name -> name.startsWith(PREFIX)).toList()).all().get();
    }
  }
}
