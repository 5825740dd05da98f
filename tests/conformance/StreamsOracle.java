import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeaders;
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
import org.apache.kafka.streams.kstream.KGroupedTable;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.SlidingWindows;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.SessionStore;
import org.apache.kafka.streams.state.WindowStore;

/**
 * Prints seeded inputs for each operator, and what Kafka Streams makes of them. The same cases are
 * in streams_oracle_test.cc. Arguments: the number of seeds, and of records for each.
 * INLOG_ORACLE_STATE names a scratch directory.
 *
 * <p>"case NAME SEED" begins a run. "> TOPIC KEY VALUE TIME" is an input, and the "< KEY VALUE TIME"
 * that follow are its outputs. "-" is null. A case named "NAME/LABEL" has fixed inputs, for which
 * inlog differs on purpose.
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
  private static final SlidingWindows SLIDING =
      SlidingWindows.ofTimeDifferenceAndGrace(ms(10), GRACE);

  // `build` gives null if it writes its results itself.
  private record Case(boolean twoTopics, Function<StreamsBuilder, KStream<String, ?>> build) {}

  private record Input(String topic, String key, String value, long time) {}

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

  // By default Kafka's store drops the windows that a jump in time closes, before they are emitted.
  private static Materialized<String, Long, WindowStore<Bytes, byte[]>> slidingStore() {
    return Materialized.<String, Long, WindowStore<Bytes, byte[]>>as("sliding")
        .withRetention(ms(2000));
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

  // Replaces a header with the record's value, or removes it if that is null.
  private static KStream<String, String> withHeader(KStream<String, String> in, String name,
      Function<String, String> valueOf) {
    return in.process(() -> new Processor<String, String, String, String>() {
      private ProcessorContext<String, String> context;

      @Override
      public void init(ProcessorContext<String, String> given) {
        context = given;
      }

      @Override
      public void process(Record<String, String> record) {
        final var headers = new RecordHeaders(record.headers()).remove(name);
        final String value = valueOf.apply(record.value());
        if (value != null) {
          headers.add(name, value.getBytes(UTF_8));
        }
        context.forward(record.withHeaders(headers));
      }
    });
  }

  private static void addTopicsAndHeaders() {
    two("topic-list", builder -> builder.stream(List.of("left", "right")));
    two("topic-pattern", builder -> builder.stream(Pattern.compile("l.*|r.*")));
    one("chosen-topic", in -> {
      in.to((key, value, context) -> isEven(key, value) ? "out" : "other");
      return null;
    });
    one("headers", in -> withHeader(withHeader(withHeader(in, "h", value -> "first"),
        "g", value -> "second"), "h", value -> value));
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
    one("sliding", in -> flat(grouped(in).windowedBy(SLIDING).reduce(StreamsOracle::join)));
    one("sliding-final", in -> flat(grouped(in).windowedBy(SLIDING)
        .emitStrategy(EmitStrategy.onWindowClose()).count(slidingStore())));
  }

  private static void ofTable(String name,
      Function<KTable<String, String>, KTable<String, ?>> build) {
    CASES.put(name, new Case(false, builder -> build.apply(table(builder, "left")).toStream()));
  }

  private static KGroupedTable<String, String> byParity(KTable<String, String> table) {
    return table.groupBy((key, value) -> KeyValue.pair(parity(key, value), value));
  }

  // Some values have no foreign key.
  private static String foreignKey(String value) {
    final int number = value == null ? 0 : Integer.parseInt(value);
    return number % 7 == 0 ? null : "" + "abcd".charAt(number % 4);
  }

  private static void addDerivedTables() {
    ofTable("table-count", in -> byParity(in).count());
    ofTable("table-reduce",
        in -> byParity(in).reduce(StreamsOracle::join, (all, value) -> all + "-" + value));
    ofTable("table-aggregate", in -> byParity(in).aggregate(() -> "0",
        (key, value, all) -> join(all, value), (key, value, all) -> all + "-" + value));
    CASES.put("suppress", new Case(false, builder -> table(builder, "left")
        .suppress(Suppressed.untilTimeLimit(ms(9), Suppressed.BufferConfig.unbounded()))
        .toStream().filter((key, value) -> !"tick".equals(key))));
    one("count-filters", in -> in.groupByKey().count().mapValues(count -> "" + count / 3)
        .filter((key, value) -> !"0".equals(value)).filter(StreamsOracle::isEven).toStream());
    two("join-filter", builder -> table(builder, "left")
        .join(table(builder, "right"), (a, b) -> a + b).filter(StreamsOracle::isEven).toStream());
    two("foreign-key", builder -> table(builder, "left")
        .join(table(builder, "right"), (String value) -> foreignKey(value), StreamsOracle::join)
        .toStream());
    two("foreign-key-left", builder -> table(builder, "left")
        .leftJoin(table(builder, "right"), (String value) -> foreignKey(value), StreamsOracle::join)
        .toStream());
    two("global", builder -> stream(builder, "left").join(builder.globalTable("right"),
        (key, value) -> foreignKey(value), (String a, Object b) -> join(a, b)));
    two("global-left", builder -> stream(builder, "left").leftJoin(builder.globalTable("right"),
        (key, value) -> foreignKey(value), (String a, Object b) -> join(a, b)));
  }

  private static void addTablesAndJoins() {
    one("to-table", in -> in.toTable(Materialized.as("latest")).toStream());
    ofTable("table-filter",
        in -> in.filter(StreamsOracle::isEven).mapValues((key, value) -> join(key, value)));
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

  // Leaves out the inputs for which inlog differs on purpose.
  private static long drawTime(String name, Random random, long latest, boolean isDropped) {
    // A third are out of order, and half of those too late for their windows.
    final boolean neverLate = name.startsWith("session") || name.startsWith("sliding");
    final long time = random.nextInt(3) == 0
        ? Math.max(0, latest - random.nextInt(neverLate ? (int) GRACE.toMillis() + 1 : 30))
        : latest + random.nextInt(random.nextInt(12) == 0 ? 40 : 6);
    final boolean hasWindows = neverLate || name.matches("(tumbling|hopping|stream-stream).*");
    // The window of a join's record has ended, but not its grace.
    final boolean inGrace =
        name.startsWith("stream-stream-") && latest - time > 4 && latest - time <= 7 + 8;
    // Kafka gives the deletion of a result the time of the former right row, if that is later.
    if (inGrace || (name.startsWith("foreign-key") && time < latest)) {
      return latest;
    }
    return hasWindows && isDropped ? Math.min(time, latest) : time;
  }

  private static List<Input> drawInputs(String name, int seed, int records) {
    final Random random = new Random(31L * seed + name.hashCode());
    final List<Input> inputs = new ArrayList<>();
    long latest = 0;
    for (int i = 0; i < records; ++i) {
      final String topic = CASES.get(name).twoTopics() && random.nextBoolean() ? "right" : "left";
      // The last closes every window.
      final boolean last = i == records - 1;
      final String key =
          random.nextInt(10) == 0 && !last ? null : "" + "aabbc".charAt(random.nextInt(5));
      final String value = random.nextInt(6) == 0 && !last ? null : "" + i;
      final long time =
          drawTime(name, random, latest, key == null || value == null) + (last ? 1000 : 0);
      latest = Math.max(latest, time);
      // Kafka looks for what is due after a record, and inlog before it.
      if (name.equals("suppress")) {
        inputs.add(new Input(topic, "tick", "0", latest));
      }
      inputs.add(new Input(topic, key, value, time));
    }
    return inputs;
  }

  private static void runFixed(String name, String... lines) {
    final List<Input> inputs = new ArrayList<>();
    for (final String line : lines) {
      final String[] words = line.split(" ");
      inputs.add(new Input(words[0], words[1], words[2].equals("-") ? null : words[2],
          Long.parseLong(words[3])));
    }
    run(name, 0, inputs);
  }

  private static void runDifferences() {
    two("join-then-windows", builder -> flat(grouped(stream(builder, "left")
        .leftJoin(stream(builder, "right"), (a, b) -> join(a, b), NEARBY))
        .windowedBy(TimeWindows.ofSizeWithNoGrace(ms(2))).count()));
    runFixed("join-then-windows/unmatched", "left a 1 10", "left b 2 20", "right b 3 21",
        "right c 4 60");
    runFixed("stream-stream-left/in-grace", "right b 1 20", "left a 2 10", "right a 3 15",
        "right c 4 60");
    runFixed("session-final/closed", "left a 1 100", "left a 2 104", "left b 3 119",
        "left a 4 110", "left c 5 200");
    runFixed("tumbling-final/filtered", "left a 1 5", "left a - 30");
    runFixed("suppress/due", "left a 1 10", "left a 2 19", "left b 3 40");
    runFixed("foreign-key/no-result", "left a 1 10", "left a 2 11", "left a - 12");
  }

  private static void run(String name, int seed, List<Input> inputs) {
    final StreamsBuilder builder = new StreamsBuilder();
    final KStream<String, ?> results = CASES.get(name.split("/")[0]).build().apply(builder);
    if (results != null) {
      results.mapValues(value -> value == null ? null : value.toString()).to("out");
    }
    final Properties settings = new Properties();
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.StringSerde.class);
    settings.put("statestore.cache.max.bytes", 0);
    settings.put("state.dir", System.getenv("INLOG_ORACLE_STATE"));
    // Or results that are due would also wait for the wall clock.
    settings.put("__emit.interval.ms.kstreams.outer.join.spurious.results.fix__", 0L);
    settings.put("__emit.interval.ms.kstreams.windowed.aggregation__", 0L);

    System.out.println("case " + name + " " + seed);
    try (TopologyTestDriver driver = new TopologyTestDriver(builder.build(), settings)) {
      for (final Input input : inputs) {
        System.out.println("> " + input.topic() + " " + show(input.key()) + " "
            + show(input.value()) + " " + input.time());
        driver.createInputTopic(input.topic(), TEXT.serializer(), TEXT.serializer())
            .pipeInput(input.key(), input.value(), input.time());
        printOutputs(driver, "out", "");
        printOutputs(driver, "other", " in other");
      }
    }
  }

  private static void printOutputs(TopologyTestDriver driver, String topic, String suffix) {
    final var out = driver.createOutputTopic(topic, TEXT.deserializer(), TEXT.deserializer());
    for (final var result : out.readRecordsToList()) {
      final StringBuilder line = new StringBuilder(
          "< " + show(result.key()) + " " + show(result.value()) + " " + result.timestamp());
      for (final Header header : result.headers()) {
        line.append(" " + header.key() + "=" + new String(header.value(), UTF_8));
      }
      System.out.println(line + suffix);
    }
  }

  public static void main(String[] arguments) {
    addStateless();
    addAggregates();
    addTablesAndJoins();
    addDerivedTables();
    addTopicsAndHeaders();
    for (int seed = 1; seed <= Integer.parseInt(arguments[0]); ++seed) {
      for (final String name : CASES.keySet()) {
        run(name, seed, drawInputs(name, seed, Integer.parseInt(arguments[1])));
      }
    }
    runDifferences();
  }
}
