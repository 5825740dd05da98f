import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.Random;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.TopologyTestDriver;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.SessionStore;
import org.apache.kafka.streams.state.WindowStore;

/**
 * Prints seeded inputs and queries, and the answers of Kafka Streams. streams_queries_test.cc has
 * the same topology. Arguments: the number of seeds, and of records for each. INLOG_ORACLE_STATE
 * names a scratch directory.
 *
 * <p>"case SEED" begins a run, and "> RECORD" is an input. "? STORE ARGUMENT... : ROW..." is a query
 * and its answer. Kafka promises no order for windows, so their rows are sorted as text.
 */
public final class StreamsQueries {
  private static final Serde<String> TEXT = Serdes.String();
  private static final long SIZE = 10;
  private static final Duration GRACE = Duration.ofMillis(8);
  private static final Duration RETENTION = Duration.ofHours(1);

  private StreamsQueries() {}

  private static StreamsBuilder build() {
    final StreamsBuilder builder = new StreamsBuilder();
    final KStream<String, String> in = builder.stream("in");
    in.toTable(Materialized.as("latest"));
    final KGroupedStream<String, String> grouped =
        in.filter((key, value) -> value != null).groupByKey();
    final TimeWindows tumbling = TimeWindows.ofSizeAndGrace(Duration.ofMillis(SIZE), GRACE);
    grouped.windowedBy(tumbling).count(windows("tumbling"));
    grouped.windowedBy(tumbling.advanceBy(Duration.ofMillis(4))).count(windows("hopping"));
    grouped.windowedBy(SessionWindows.ofInactivityGapAndGrace(Duration.ofMillis(6), GRACE))
        .count(Materialized.<String, Long, SessionStore<Bytes, byte[]>>as("sessions")
            .withRetention(RETENTION));
    return builder;
  }

  private static Materialized<String, Long, WindowStore<Bytes, byte[]>> windows(String name) {
    return Materialized.<String, Long, WindowStore<Bytes, byte[]>>as(name).withRetention(RETENTION);
  }

  private static String word(Random random, int length) {
    final StringBuilder word = new StringBuilder();
    for (int i = 0; i < length; ++i) {
      word.append(random.nextBoolean() ? 'a' : 'b');
    }
    return word.toString();
  }

  private static void print(String store, long from, long to,
      KeyValueIterator<Windowed<String>, Long> found) {
    final List<String> rows = new ArrayList<>();
    try (found) {
      found.forEachRemaining(row -> rows.add(" " + row.key.key() + "@" + row.key.window().start()
          + "/" + row.key.window().end() + "=" + row.value));
    }
    rows.sort(null);
    System.out.println("? " + store + " " + from + " " + to + " :" + String.join("", rows));
  }

  private static void query(TopologyTestDriver driver, Random random, long latest) {
    final String prefix = word(random, 1 + random.nextInt(2));
    System.out.print("? latest " + prefix + " :");
    try (var found =
        driver.<String, String>getKeyValueStore("latest").prefixScan(prefix, TEXT.serializer())) {
      found.forEachRemaining(row -> System.out.print(" " + row.key + "=" + row.value));
    }
    System.out.println();

    final long from = random.nextLong(latest + 1);
    final long to = from + random.nextInt(12);
    for (final String store : List.of("tumbling", "hopping")) {
      // Kafka chooses windows by their starts, and inlog by the times that they cover.
      print(store, from, to,
          driver.<String, Long>getWindowStore(store).fetchAll(Math.max(0, from - SIZE + 1), to));
    }
    print("sessions", from, to,
        driver.<String, Long>getSessionStore("sessions").findSessions(null, null, from, to));
  }

  private static void run(int seed, int records) {
    final Properties settings = new Properties();
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.StringSerde.class);
    settings.put("statestore.cache.max.bytes", 0);
    settings.put("state.dir", System.getenv("INLOG_ORACLE_STATE"));
    System.out.println("case " + seed);
    final Random random = new Random(seed);
    try (TopologyTestDriver driver = new TopologyTestDriver(build().build(), settings)) {
      final var in = driver.createInputTopic("in", TEXT.serializer(), TEXT.serializer());
      long latest = 0;
      for (int i = 1; i <= records; ++i) {
        final String key = word(random, 1 + random.nextInt(3));
        final String value = random.nextInt(6) == 0 ? null : "" + i;
        // Some are out of order, but none is late.
        final long time = Math.max(0, latest + random.nextInt(12) - 5);
        latest = Math.max(latest, time);
        System.out.println("> " + key + (value == null ? "" : "=" + value) + "@" + time);
        in.pipeInput(key, value, time);
        if (i % 5 == 0) {
          query(driver, random, latest);
        }
      }
    }
  }

  public static void main(String[] arguments) {
    for (int seed = 1; seed <= Integer.parseInt(arguments[0]); ++seed) {
      run(seed, Integer.parseInt(arguments[1]));
    }
  }
}
