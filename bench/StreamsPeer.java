import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.Joined;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;

/**
 * The workloads of rows/streams.cc on Kafka Streams. Arguments: map, count or join, the number of
 * records and the number of keys; or nexmark and the number of a query. Prints records a second,
 * from the first record to the last commit, of a second run in a warm JVM.
 */
public final class StreamsPeer {
  private static final String BROKER = System.getenv("INLOG_KAFKA");
  private static final Path DIRECTORY = Path.of(System.getenv("INLOG_PEER_STATE"));
  private static final String PREFIX = UUID.randomUUID() + "-";
  private static final List<String> NEXMARK_TOPICS = List.of("persons", "auctions", "bids");
  private static final Duration WINDOW = Duration.ofSeconds(10);
  private static final Duration HOP = Duration.ofSeconds(2);
  private static final Serde<Long> LONGS = Serdes.Long();
  private static final Serde<Event> EVENTS =
      Serdes.serdeFrom((topic, event) -> event == null ? null : event.encode(),
          (topic, bytes) -> bytes == null ? null : Event.decode(bytes));

  /** As in nexmark/nexmark.h. */
  private record Event(long id, long person, long number, long timeMs, byte[] text) {
    static Event decode(byte[] bytes) {
      final ByteBuffer in = ByteBuffer.wrap(bytes);
      return new Event(in.getLong(), in.getLong(), in.getLong(), in.getLong(),
          Arrays.copyOfRange(bytes, 32, bytes.length));
    }

    byte[] encode() {
      final ByteBuffer out = ByteBuffer.allocate(32 + text.length);
      return out.putLong(id).putLong(person).putLong(number).putLong(timeMs).put(text).array();
    }

    Event greater(Event other) {
      return other.number > number || (other.number == number && other.id < id) ? other : this;
    }
  }

  /** Gives a window's count the last time of that window. */
  private static final class Stamp
      extends ContextualFixedKeyProcessor<Windowed<Long>, Long, Event> {
    @Override
    public void process(FixedKeyRecord<Windowed<Long>, Long> count) {
      final long end = count.key().window().end();
      final Event event = new Event(count.key().key(), 0, count.value(), end, new byte[0]);
      context().forward(count.withValue(event).withTimestamp(end - 1));
    }
  }

  private final StreamsBuilder builder = new StreamsBuilder();
  private final AtomicLong start = new AtomicLong();

  private StreamsPeer() {}

  private static KafkaProducer<byte[], byte[]> newProducer() {
    return new KafkaProducer<>(Map.of("bootstrap.servers", BROKER, "batch.size", 262144),
        new ByteArraySerializer(), new ByteArraySerializer());
  }

  private static void fill(String topic, long records, long keys, long firstMs) {
    final byte[] value = new byte[100];
    final Random random = new Random(1);
    try (var producer = newProducer()) {
      for (long i = 0; i < records; ++i) {
        random.nextBytes(value);
        final byte[] key = Long.toString(i * 7919 % keys).getBytes();
        producer.send(new ProducerRecord<>(PREFIX + topic, 0, firstMs + i + 1, key, value));
      }
    }
  }

  /** Sends the events in the file that has the topic's name, and returns how many they are. */
  private static long load(String topic) throws Exception {
    final ByteBuffer file = ByteBuffer.wrap(Files.readAllBytes(DIRECTORY.resolve(topic)));
    long records = 0;
    try (var producer = newProducer()) {
      for (; file.hasRemaining(); ++records) {
        final byte[] value = new byte[file.getShort()];
        file.get(value);
        final long timeMs = Event.decode(value).timeMs;
        producer.send(
            new ProducerRecord<>(PREFIX + topic, 0, timeMs, Arrays.copyOf(value, 8), value));
      }
    }
    return records;
  }

  private static void saveResults(String topic) throws Exception {
    final Map<String, Object> settings = Map.of("bootstrap.servers", BROKER,
        "isolation.level", "read_committed", "auto.offset.reset", "earliest");
    final TopicPartition results = new TopicPartition(topic, 0);
    final var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, bytes, bytes);
        var file = new DataOutputStream(
            new BufferedOutputStream(Files.newOutputStream(DIRECTORY.resolve("results"))))) {
      consumer.assign(List.of(results));
      final long end = consumer.endOffsets(List.of(results)).get(results);
      while (consumer.position(results) < end) {
        for (final var result : consumer.poll(Duration.ofMillis(100))) {
          file.writeShort(result.value().length);
          file.write(result.value());
        }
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

  private <K, V> KStream<K, V> read(String topic, Serde<K> keys, Serde<V> values) {
    return builder.stream(PREFIX + topic, Consumed.with(keys, values)).peek((key, value) -> {
      if (start.get() == 0) {
        start.set(System.nanoTime());
      }
    });
  }

  private void addSimple(String workload, String out) {
    final KStream<byte[], byte[]> in = read("in", Serdes.ByteArray(), Serdes.ByteArray());
    switch (workload) {
      case "map" -> in.mapValues(StreamsPeer::reversed).to(out);
      case "count" -> in.groupByKey().count().toStream().to(out, Produced.valueSerde(LONGS));
      default -> in.join(builder.<byte[], byte[]>table(PREFIX + "table"), (a, b) -> halves(a, b))
          .to(out);
    }
  }

  private static <V> KStream<Windowed<Long>, V> finalResults(KTable<Windowed<Long>, V> windows) {
    return windows.suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
        .toStream();
  }

  private static KStream<Long, Event> greatestOf(
      KStream<Windowed<Long>, Event> results, Duration size) {
    return finalResults(results.groupBy((at, result) -> 0L, Grouped.with(LONGS, EVENTS))
        .windowedBy(TimeWindows.ofSizeWithNoGrace(size)).reduce(Event::greater))
        .selectKey((at, result) -> result.id);
  }

  private KStream<Long, Event> ofSellers(String query) {
    final KStream<Long, Event> persons = read("persons", LONGS, EVENTS);
    final KStream<Long, Event> auctions = read("auctions", LONGS, EVENTS);
    if (query.equals("3")) {
      return auctions.filter((id, auction) -> auction.number == 10)
          .selectKey((id, auction) -> auction.person)
          .join(persons.filter((id, person) -> person.number < 3).toTable(),
              (auction, seller) ->
                  new Event(auction.id, seller.id, seller.number, auction.timeMs, seller.text),
              Joined.with(LONGS, EVENTS, EVENTS));
    }
    // The persons run ahead of the repartitioned auctions, so the grace must cover the backlog.
    return persons.join(auctions.selectKey((id, auction) -> auction.person),
            (person, auction) ->
                new Event(auction.id, person.id, person.timeMs, auction.timeMs, person.text),
            JoinWindows.ofTimeDifferenceAndGrace(WINDOW, Duration.ofMinutes(15)),
            StreamJoined.with(LONGS, EVENTS, EVENTS))
        .filter((id, both) -> both.number / WINDOW.toMillis() == both.timeMs / WINDOW.toMillis());
  }

  private KStream<Long, Event> ofBids(String query) {
    final KStream<Long, Event> bids = read("bids", LONGS, EVENTS);
    final TimeWindows windows = TimeWindows.ofSizeWithNoGrace(WINDOW);
    return switch (query) {
      case "1" -> bids.mapValues(
          bid -> new Event(bid.id, bid.person, bid.number * 908 / 1000, bid.timeMs, bid.text));
      case "2" -> bids.filter((auction, bid) -> auction % 123 == 0);
      case "5" -> greatestOf(finalResults(
          bids.groupByKey().windowedBy(windows.advanceBy(HOP)).count()).processValues(Stamp::new),
          HOP);
      case "7" -> greatestOf(
          finalResults(bids.groupByKey().windowedBy(windows).reduce(Event::greater)), WINDOW);
      default -> finalResults(bids.groupBy((id, bid) -> bid.person, Grouped.with(LONGS, EVENTS))
          .windowedBy(SessionWindows.ofInactivityGapWithNoGrace(WINDOW)).count())
          .map((at, count) -> KeyValue.pair(at.key(),
              new Event(at.window().start(), at.key(), count, at.window().end(), new byte[0])));
    };
  }

  private static long committed(Admin admin, String id, String topic) throws Exception {
    final var offset = admin.listConsumerGroupOffsets(id).partitionsToOffsetAndMetadata().get()
        .get(new TopicPartition(topic, 0));
    return offset == null ? 0 : offset.offset();
  }

  /** Whether the inputs are committed, and after them all that they caused to be repartitioned. */
  private static boolean isDone(Admin admin, String id, Map<String, Long> inputs) throws Exception {
    for (final var input : inputs.entrySet()) {
      if (input.getValue() > 0 && committed(admin, id, input.getKey()) < input.getValue()) {
        return false;
      }
    }
    for (final String topic : admin.listTopics().names().get()) {
      if (!topic.startsWith(id) || !topic.endsWith("-repartition")) {
        continue;
      }
      final TopicPartition partition = new TopicPartition(topic, 0);
      final long end = admin.listOffsets(Map.of(partition, OffsetSpec.latest()))
          .partitionResult(partition).get().offset();
      // The last offset is a transaction's marker.
      if (committed(admin, id, topic) < end - 1) {
        return false;
      }
    }
    return true;
  }

  private double run(Admin admin, String[] arguments, String id, Map<String, Long> inputs)
      throws Exception {
    if (arguments[0].equals("nexmark")) {
      final String query = arguments[1];
      (List.of("3", "8").contains(query) ? ofSellers(query) : ofBids(query))
          .to(id, Produced.with(LONGS, EVENTS));
    } else {
      addSimple(arguments[0], id);
    }
    final Properties settings = new Properties();
    settings.put("application.id", id);
    settings.put("bootstrap.servers", BROKER);
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("state.dir", DIRECTORY.toString());
    settings.put("default.key.serde", Serdes.ByteArraySerde.class);
    settings.put("default.value.serde", Serdes.ByteArraySerde.class);
    // As large as inlog's, which makes it faster than with its default.
    settings.put("producer.batch.size", 1_000_000);
    final long records = inputs.values().stream().mapToLong(Long::longValue).sum();
    try (KafkaStreams streams = new KafkaStreams(builder.build(), settings)) {
      streams.start();
      while (!streams.state().hasStartedOrFinishedShuttingDown()) {
        Thread.sleep(25);
        if (isDone(admin, id, inputs)) {
          return records * 1e9 / (System.nanoTime() - start.get());
        }
      }
    }
    throw new IllegalStateException("Kafka Streams has stopped");
  }

  public static void main(String[] arguments) throws Exception {
    final boolean nexmark = arguments[0].equals("nexmark");
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", BROKER))) {
      // Each run writes to the topic that has its id as the name.
      for (final var topics : List.of(nexmark ? NEXMARK_TOPICS : List.of("in", "table"),
          List.of("warm", "timed"))) {
        admin.createTopics(topics.stream().map(name -> new NewTopic(PREFIX + name, 1, (short) 1)
            .configs(Map.of("retention.ms", "-1"))).toList()).all().get();
      }
      final Map<String, Long> inputs = new HashMap<>();
      if (nexmark) {
        for (final String topic : NEXMARK_TOPICS) {
          inputs.put(PREFIX + topic, load(topic));
        }
      } else {
        final long records = Long.parseLong(arguments[1]);
        final long keys = Long.parseLong(arguments[2]);
        final long firstMs = System.currentTimeMillis() - records - keys;
        fill("table", keys, keys, firstMs);
        fill("in", records, keys, firstMs + keys);
        inputs.put(PREFIX + "in", records);
      }
      new StreamsPeer().run(admin, arguments, PREFIX + "warm", inputs);
      System.out.println(new StreamsPeer().run(admin, arguments, PREFIX + "timed", inputs));
      if (nexmark) {
        saveResults(PREFIX + "timed");
      }
      admin.deleteTopics(admin.listTopics().names().get().stream()
          .filter(name -> name.startsWith(PREFIX)).toList()).all().get();
    }
  }
}
