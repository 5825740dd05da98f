import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.FileRecords;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.MemoryRecordsBuilder;
import org.apache.kafka.common.record.Record;
import org.apache.kafka.common.record.RecordBatch;
import org.apache.kafka.common.record.Records;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.utils.BufferSupplier;
import org.apache.kafka.common.utils.CloseableIterator;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.server.storage.log.FetchIsolation;
import org.apache.kafka.server.util.KafkaScheduler;
import org.apache.kafka.storage.internals.log.LogConfig;
import org.apache.kafka.storage.internals.log.LogDirFailureChannel;
import org.apache.kafka.storage.internals.log.ProducerStateManagerConfig;
import org.apache.kafka.storage.internals.log.UnifiedLog;
import org.apache.kafka.storage.log.metrics.BrokerTopicStats;

/** The class in which a Kafka broker keeps a partition, called directly: no network, no threads. */
final class KafkaStorageLog implements Log {
  // A consumer's max.partition.fetch.bytes.
  private static final int FETCH_BYTES = 1 << 20;
  private static final int DAY_MS = 86_400_000;

  private final Workload workload;
  private final KafkaScheduler scheduler = new KafkaScheduler(1);
  private final UnifiedLog log;
  private final ByteBuffer buffer = ByteBuffer.allocate(FETCH_BYTES);
  private long nextOffset;

  KafkaStorageLog(Workload workload) throws IOException {
    this.workload = workload;
    scheduler.startup();
    log =
        UnifiedLog.create(
            new File(workload.directory, "bench-0"),
            new LogConfig(workload.synced ? Map.of("flush.messages", "1") : Map.of()),
            /* logStartOffset= */ 0,
            /* recoveryPoint= */ 0,
            scheduler,
            new BrokerTopicStats(),
            Time.SYSTEM,
            /* maxTransactionTimeoutMs= */ DAY_MS,
            new ProducerStateManagerConfig(DAY_MS, false),
            /* producerIdExpirationCheckIntervalMs= */ DAY_MS,
            new LogDirFailureChannel(1),
            /* lastShutdownClean= */ true,
            Optional.empty());
  }

  @Override
  public void write() throws IOException {
    MemoryRecordsBuilder batch =
        MemoryRecords.builder(buffer.clear(), Compression.NONE, TimestampType.CREATE_TIME, 0);
    long now = System.currentTimeMillis();
    for (int i = 0; i < workload.records; i++) batch.append(now, null, workload.nextValue());
    log.appendAsLeader(batch.build(), 0);
  }

  @Override
  public void await() {
    // The append has written, and has synced if flush.messages says so.
  }

  @Override
  public void startReading() {
    nextOffset = 0;
  }

  /** Checks and decodes as Kafka's consumer does. */
  @Override
  public long poll() throws IOException {
    Records fetched = log.read(nextOffset, FETCH_BYTES, FetchIsolation.LOG_END, true).records;
    if (fetched.sizeInBytes() == 0) return 0;
    ((FileRecords) fetched).readInto(buffer.clear().limit(fetched.sizeInBytes()), 0);
    long total = 0;
    for (RecordBatch batch : MemoryRecords.readableRecords(buffer).batches()) {
      batch.ensureValid();
      try (CloseableIterator<Record> records = batch.streamingIterator(BufferSupplier.NO_CACHING)) {
        while (records.hasNext()) total += records.next().valueSize();
      }
      nextOffset = batch.nextOffset();
    }
    return total;
  }

  @Override
  public void close() throws InterruptedException {
    log.delete(); // Closing would first sync it.
    scheduler.shutdown();
  }
}
