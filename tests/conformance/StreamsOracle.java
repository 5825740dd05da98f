import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.TopologyTestDriver;
import org.apache.kafka.streams.kstream.Branched;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.EmitStrategy;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.SessionStore;

/**
 * Prints seeded inputs for each operator, and what Kafka Streams makes of them. The same cases are
 * in streams_oracle_test.cc. Arguments: the number of seeds, and of records for each.
 * INLOG_ORACLE_STATE names a scratch directory.
 *
 * <p>"case NAME SEED" begins a run. "> TOPIC KEY VALUE TIME" is an input, and the "< KEY VALUE TIME"
 * that follow are its outputs. "-" is null.
 */
public final class StreamsOracle {
  private static final Serde<String> TEXT = Serdes.String();
  private static final Duration GRACE = ms(8);
  private static final TimeWindows TUMBLING = TimeWindows.ofSizeAndGrace(ms(10), GRACE);
  private static final TimeWindows HOPPING = TUMBLING.advanceBy(ms(4));
  private static final SessionWindows SESSIONS =
      SessionWindows.ofInactivityGapAndGrace(ms(6), GRACE);
  // Kafka's store drops a record a millisecond before the last window that it is in has closed.
  private static final JoinWindows NEARBY =
      JoinWindows.ofTimeDifferenceAndGrace(ms(7), GRACE.plusMillis(1)).before(ms(4));

  private record Case(boolean twoTopics, Function<StreamsBuilder, KStream<String, ?>> build) {}

  private static final Map<String, Case> CASES = new TreeMap<>();

  private StreamsOracle() {}

  private static Duration ms(long millis) {
    return Duration.ofMillis(millis);
  }

  private static String join(Object a, Object b) {
    return a + "+" + b;
  }

  private static boolean isEven(String key, String value) {
    return value != null && Integer.parseInt(value) % 2 == 0;
  }

  private static String parity(String key, String value) {
    return value == null ? null : isEven(key, value) ? "a" : "b";
  }

  private static KStream<String, String> stream(StreamsBuilder builder, String topic) {
    return builder.stream(topic);
  }

  private static KTable<String, String> table(StreamsBuilder builder, String topic) {
    return builder.table(topic, Materialized.as(topic + "-table"));
  }

  // Kafka's windowed aggregates take null values, against their own documentation.
  private static KGroupedStream<String, String> grouped(KStream<String, String> stream) {
    return stream.filter((key, value) -> value != null).groupByKey(Grouped.with(TEXT, TEXT));
  }

  private static <V> KStream<String, V> flat(KTable<Windowed<String>, V> table) {
    return table.toStream((at, value) ->
        at.key() + "@" + at.window().start() + "/" + at.window().end());
  }

  // By default Kafka's store drops a session a millisecond before its operator closes it.
  private static Materialized<String, String, SessionStore<Bytes, byte[]>> sessionStore() {
    return Materialized.<String, String, SessionStore<Bytes, byte[]>>as("sessions")
        .withRetention(ms(6 + 8 + 1));
  }

  private static void one(String name, Function<KStream<String, String>, KStream<String, ?>> build) {
    CASES.put(name, new Case(false, builder -> build.apply(stream(builder, "left"))));
  }

  private static void two(String name, Function<StreamsBuilder, KStream<String, ?>> build) {
    CASES.put(name, new Case(true, build));
  }

  private static final class Ticker implements Processor<String, String, String, String> {
    private ProcessorContext<String, String> context;

    @Override
    public void init(ProcessorContext<String, String> given) {
      context = given;
      context.schedule(ms(10), PunctuationType.STREAM_TIME,
          now -> context.forward(new Record<>("tick", "" + now, now)));
    }

    @Override
    public void process(Record<String, String> record) {
      context.forward(record.withValue("" + context.currentStreamTimeMs()));
    }
  }

  private static void addStateless() {
    one("filter", in -> in.filter(StreamsOracle::isEven).peek((key, value) -> {}));
    one("map", in -> in.map((key, value) -> KeyValue.pair(value, key)));
    one("map-values", in -> in.mapValues((key, value) -> join(key, value)));
    one("flat-map", in -> in.flatMap((key, value) -> isEven(key, value)
        ? List.of(KeyValue.pair(key, value), KeyValue.pair(value, key)) : List.of()));
    one("flat-map-values", in -> in.flatMapValues(
        value -> value == null ? List.of() : List.of(value.split(""))));
    one("select-key", in -> in.selectKey(StreamsOracle::parity));
    one("branch", in -> {
      final List<KStream<String, String>> parts = new ArrayList<>();
      final BiConsumer<KStream<String, String>, String> add =
          (part, name) -> parts.add(part.mapValues(value -> join(name, value)));
      in.split()
          .branch(StreamsOracle::isEven, Branched.withConsumer(part -> add.accept(part, "even")))
          .branch((key, value) -> "a".equals(key),
              Branched.withConsumer(part -> add.accept(part, "a")))
          .defaultBranch(Branched.withConsumer(part -> add.accept(part, "rest")));
      return parts.get(0).merge(parts.get(1)).merge(parts.get(2));
    });
    one("fan-out", in -> in.filter(StreamsOracle::isEven).merge(in.mapValues(value -> "copy")));
    one("punctuate", in -> in.process(Ticker::new));
    two("merge", builder -> stream(builder, "left").merge(stream(builder, "right")));
    CASES.put("extractor", new Case(false, builder -> builder.stream("left",
        Consumed.<String, String>with((record, time) -> 3 * record.timestamp()))));
  }

  private static void addAggregates() {
    one("count", in -> in.groupByKey().count().toStream());
    one("count-rekeyed", in -> in.groupBy(StreamsOracle::parity).count().toStream());
    one("reduce", in -> in.groupByKey()
        .reduce((a, b) -> "" + (2 * Integer.parseInt(a) + Integer.parseInt(b)) % 1000).toStream());
    one("aggregate", in -> in.groupByKey()
        .aggregate(() -> "7", (key, value, sum) -> "" + (Integer.parseInt(sum) + value.length()))
        .toStream());
    for (final var entry : Map.of("tumbling", TUMBLING, "hopping", HOPPING).entrySet()) {
      one(entry.getKey(),
          in -> flat(grouped(in).windowedBy(entry.getValue()).reduce(StreamsOracle::join)));
      one(entry.getKey() + "-final", in -> flat(grouped(in).windowedBy(entry.getValue()).count()
          .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))));
    }
    one("session", in -> flat(grouped(in).windowedBy(SESSIONS).aggregate(() -> "",
        (key, value, all) -> join(all, value), (key, a, b) -> a + b, sessionStore())));
    one("session-final", in -> flat(grouped(in).windowedBy(SESSIONS)
        .emitStrategy(EmitStrategy.onWindowClose()).reduce(StreamsOracle::join, sessionStore())));
  }

  private static void addTablesAndJoins() {
    one("to-table", in -> in.toTable(Materialized.as("latest")).toStream());
    CASES.put("table-filter", new Case(false, builder -> table(builder, "left")
        .filter(StreamsOracle::isEven).mapValues((key, value) -> join(key, value)).toStream()));
    two("stream-table",
        builder -> stream(builder, "left").join(table(builder, "right"), (a, b) -> join(a, b)));
    two("stream-table-left",
        builder -> stream(builder, "left").leftJoin(table(builder, "right"), (a, b) -> join(a, b)));
    two("stream-table-rekeyed", builder -> stream(builder, "left").selectKey(StreamsOracle::parity)
        .leftJoin(table(builder, "right").filter(StreamsOracle::isEven), (a, b) -> join(a, b)));
    two("table-table", builder ->
        table(builder, "left").join(table(builder, "right"), StreamsOracle::join).toStream());
    two("table-table-left", builder ->
        table(builder, "left").leftJoin(table(builder, "right"), StreamsOracle::join).toStream());
    two("table-table-outer", builder ->
        table(builder, "left").outerJoin(table(builder, "right"), StreamsOracle::join).toStream());
    two("stream-stream", builder ->
        stream(builder, "left").join(stream(builder, "right"), (a, b) -> join(a, b), NEARBY));
    two("stream-stream-left", builder ->
        stream(builder, "left").leftJoin(stream(builder, "right"), (a, b) -> join(a, b), NEARBY));
    two("stream-stream-outer", builder ->
        stream(builder, "left").outerJoin(stream(builder, "right"), (a, b) -> join(a, b), NEARBY));
  }

  private static String show(Object text) {
    return text == null ? "-" : text.toString();
  }

  private static void run(String name, Case test, int seed, int records) {
    final StreamsBuilder builder = new StreamsBuilder();
    test.build().apply(builder).mapValues(value -> value == null ? null : value.toString()).to("out");
    final Properties settings = new Properties();
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.StringSerde.class);
    settings.put("statestore.cache.max.bytes", 0);
    settings.put("state.dir", System.getenv("INLOG_ORACLE_STATE"));
    // Or results that are due would also wait for the wall clock.
    settings.put("__emit.interval.ms.kstreams.outer.join.spurious.results.fix__", 0L);
    settings.put("__emit.interval.ms.kstreams.windowed.aggregation__", 0L);

    System.out.println("case " + name + " " + seed);
    final Random random = new Random(31L * seed + name.hashCode());
    try (TopologyTestDriver driver = new TopologyTestDriver(builder.build(), settings)) {
      final var out = driver.createOutputTopic("out", TEXT.deserializer(), TEXT.deserializer());
      long latest = 0;
      for (int i = 0; i < records; ++i) {
        final String topic = test.twoTopics() && random.nextBoolean() ? "right" : "left";
        // The last closes every window.
        final boolean last = i == records - 1;
        final String key =
            random.nextInt(10) == 0 && !last ? null : "" + "aabbc".charAt(random.nextInt(5));
        final String value = random.nextInt(6) == 0 && !last ? null : "" + i;
        // A third are out of order, and half of those too late for their windows.
        long time = random.nextInt(3) == 0 ? Math.max(0, latest - random.nextInt(30))
            : latest + random.nextInt(random.nextInt(12) == 0 ? 40 : 6);
        // Kafka's joins act on time that a dropped record has moved only at the next record.
        if (name.startsWith("stream-stream") && (key == null || value == null)) {
          time = Math.min(time, latest);
        }
        time += last ? 1000 : 0;
        latest = Math.max(latest, time);
        System.out.println("> " + topic + " " + show(key) + " " + show(value) + " " + time);
        driver.createInputTopic(topic, TEXT.serializer(), TEXT.serializer())
            .pipeInput(key, value, time);
        for (final var result : out.readRecordsToList()) {
          System.out.println(
              "< " + show(result.key()) + " " + show(result.value()) + " " + result.timestamp());
        }
      }
    }
  }

  public static void main(String[] arguments) {
    addStateless();
    addAggregates();
    addTablesAndJoins();
    for (int seed = 1; seed <= Integer.parseInt(arguments[0]); ++seed) {
      for (final var entry : CASES.entrySet()) {
        run(entry.getKey(), entry.getValue(), seed, Integer.parseInt(arguments[1]));
      }
    }
  }
}
