import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Fills a topic of one partition on the broker in INLOG_KAFKA, drains it with a share group that
 * has Kafka's default settings, and prints the records a second. The first half warms the JVMs up,
 * and is not timed. Arguments: RECORDS MEMBERS.
 */
public final class SharePeer {
  private static final String BROKER = System.getenv("INLOG_KAFKA");

  private SharePeer() {}

  public static void main(String[] arguments) throws Exception {
    long records = 2 * Long.parseLong(arguments[0]);
    String name = "share-" + System.nanoTime();
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", BROKER))) {
      admin.createTopics(List.of(new NewTopic(name, 1, (short) 1))).all().get();
      var earliest = new AlterConfigOp(new ConfigEntry("share.auto.offset.reset", "earliest"), AlterConfigOp.OpType.SET);
      admin.incrementalAlterConfigs(Map.of(new ConfigResource(ConfigResource.Type.GROUP, name), List.of(earliest))).all().get();
      fill(name, records);
      System.out.println(drain(name, records, Integer.parseInt(arguments[1])));
      admin.deleteTopics(List.of(name)).all().get();
    }
  }

  private static void fill(String topic, long records) {
    byte[] value = new byte[100];
    new Random(1).nextBytes(value);
    try (var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", BROKER),
        new ByteArraySerializer(), new ByteArraySerializer())) {
      for (long i = 0; i < records; ++i) producer.send(new ProducerRecord<>(topic, value));
    }
  }

  private static double drain(String name, long records, int members) throws InterruptedException {
    AtomicLong taken = new AtomicLong();
    AtomicLong start = new AtomicLong();
    AtomicLong end = new AtomicLong();
    Runnable work = () -> {
      try (var member = new KafkaShareConsumer<>(Map.<String, Object>of("bootstrap.servers", BROKER, "group.id", name),
          new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
        member.subscribe(List.of(name));
        while (taken.get() < records) {
          long count = 0;
          for (var record : member.poll(Duration.ofMillis(100))) count += record.value().length / 100;
          long total = taken.addAndGet(count);
          if (total >= records / 2) start.compareAndSet(0, System.nanoTime());
          if (total >= records) end.compareAndSet(0, System.nanoTime());
        }
      }
    };
    List<Thread> threads = new ArrayList<>();
    for (int i = 0; i < members; ++i) threads.add(new Thread(work));
    for (Thread thread : threads) thread.start();
    for (Thread thread : threads) thread.join();
    return records / 2 * 1e9 / (end.get() - start.get());
  }
}
