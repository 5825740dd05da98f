import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.ListShareGroupOffsetsSpec;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.InvalidRecordStateException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Plays share_rules.txt on the broker in INLOG_KAFKA, and fails if a step has another result. */
public final class ShareRules {
  private static final String BROKER = System.getenv("INLOG_KAFKA");
  private static final Duration PATIENCE = Duration.ofSeconds(90);

  private final Admin admin;
  private final Map<String, KafkaShareConsumer<String, String>> members = new HashMap<>();
  private final Map<String, ConsumerRecord<String, String>> held = new HashMap<>();
  // Of the topic, and of the group.
  private String name;

  private ShareRules(Admin admin) {
    this.admin = admin;
  }

  public static void main(String[] arguments) throws Exception {
    List<List<String>> scenarios = new ArrayList<>();
    for (String line : Files.readAllLines(Path.of(arguments[0]))) {
      if (line.startsWith("scenario")) scenarios.add(new ArrayList<>());
      if (!line.isEmpty() && !line.startsWith("#")) scenarios.get(scenarios.size() - 1).add(line);
    }
    // Joining a group takes seconds, so the scenarios run at the same time.
    var threads = Executors.newCachedThreadPool();
    Admin admin = Admin.create(Map.of("bootstrap.servers", BROKER));
    List<Future<?>> results = new ArrayList<>();
    for (List<String> lines : scenarios) results.add(threads.submit(() -> new ShareRules(admin).play(lines)));
    try {
      for (Future<?> result : results) result.get();
    } catch (Exception failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  private Void play(List<String> lines) throws Exception {
    for (String line : lines) {
      String[] parts = (line + " => ").split(" => ", -1);
      String result = step(List.of(parts[0].split(" ")));
      if (!result.equals(parts[1])) throw new AssertionError(name + ": '" + line + "' gave '" + result + "'");
    }
    for (var member : members.values()) member.close();
    return null;
  }

  private String step(List<String> words) throws Exception {
    String who = words.get(1);
    switch (words.get(0)) {
      case "scenario" -> create("share-" + who, words.get(2));
      case "append", "commit", "abort" -> write(words.get(0), words.subList(1, words.size()));
      case "close" -> members.remove(who).close();
      case "lag" -> awaitLag(Long.parseLong(who));
      case "poll" -> {
        return poll(who, PATIENCE);
      }
      case "nothing" -> {
        return poll(who, Duration.ofSeconds(2));
      }
      default -> {
        return acknowledge(who, AcknowledgeType.valueOf(words.get(0).toUpperCase()));
      }
    }
    return "";
  }

  private void create(String newName, String lockMs) throws Exception {
    name = newName;
    admin.createTopics(List.of(new NewTopic(name, 1, (short) 1))).all().get();
    List<AlterConfigOp> settings = new ArrayList<>();
    Map.of("share.auto.offset.reset", "earliest", "share.isolation.level", "read_committed",
        "share.record.lock.duration.ms", lockMs)
        .forEach((key, value) -> settings.add(new AlterConfigOp(new ConfigEntry(key, value), AlterConfigOp.OpType.SET)));
    admin.incrementalAlterConfigs(Map.of(new ConfigResource(ConfigResource.Type.GROUP, name), settings)).all().get();
  }

  private void write(String how, List<String> values) throws Exception {
    Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", BROKER));
    boolean transactional = !how.equals("append");
    if (transactional) settings.put("transactional.id", name);
    try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
      if (transactional) {
        producer.initTransactions();
        producer.beginTransaction();
      }
      for (String value : values) producer.send(new ProducerRecord<>(name, value)).get();
      if (how.equals("commit")) producer.commitTransaction();
      if (how.equals("abort")) producer.abortTransaction();
    }
  }

  private KafkaShareConsumer<String, String> join(String who) {
    var member = new KafkaShareConsumer<>(
        Map.<String, Object>of("bootstrap.servers", BROKER, "group.id", name, "client.id", name + who,
            "share.acknowledgement.mode", "explicit", "share.acquire.mode", "record_limit", "max.poll.records", 1),
        new StringDeserializer(), new StringDeserializer());
    member.subscribe(List.of(name));
    return member;
  }

  private String poll(String who, Duration timeout) {
    var member = members.computeIfAbsent(who, this::join);
    for (long end = System.nanoTime() + timeout.toNanos(); System.nanoTime() < end; ) {
      for (ConsumerRecord<String, String> record : member.poll(Duration.ofMillis(200))) {
        held.put(who, record);
        return record.value() + ":" + record.deliveryCount().orElseThrow();
      }
    }
    return "ok";
  }

  private String acknowledge(String who, AcknowledgeType type) {
    members.get(who).acknowledge(held.get(who), type);
    for (var failure : members.get(who).commitSync().values()) {
      if (failure.isPresent()) return failure.get() instanceof InvalidRecordStateException ? "lock lost" : failure.toString();
    }
    // Kafka's client returns a renewed record again.
    if (type == AcknowledgeType.RENEW) poll(who, PATIENCE);
    return "ok";
  }

  // The broker stores the group's state a moment after it has answered.
  private void awaitLag(long expected) throws Exception {
    Optional<Long> lag = Optional.empty();
    for (long end = System.nanoTime() + PATIENCE.toNanos(); !lag.equals(Optional.of(expected)); ) {
      if (System.nanoTime() > end) throw new AssertionError(name + ": the lag is " + lag + ", not " + expected);
      var offset = admin.listShareGroupOffsets(Map.of(name, new ListShareGroupOffsetsSpec()))
          .partitionsToOffsetInfo(name).get().get(new TopicPartition(name, 0));
      if (offset != null) lag = offset.lag();
    }
  }
}
