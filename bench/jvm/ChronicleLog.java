import net.openhft.chronicle.bytes.Bytes;
import net.openhft.chronicle.core.io.BackgroundResourceReleaser;
import net.openhft.chronicle.queue.ChronicleQueue;
import net.openhft.chronicle.queue.ExcerptAppender;
import net.openhft.chronicle.queue.ExcerptTailer;
import net.openhft.chronicle.wire.DocumentContext;

/**
 * Chronicle Queue, with raw bytes in place of a wire format. A call is one excerpt, in which each
 * value follows its length. It keeps no checksums.
 */
final class ChronicleLog implements Log {
  private final Workload workload;
  private final ChronicleQueue queue;
  private final ExcerptAppender appender;
  private ExcerptTailer tailer;

  ChronicleLog(Workload workload) {
    if (workload.synced) throw new IllegalArgumentException("Chronicle is raced without syncs");
    this.workload = workload;
    // One mapping holds a whole round.
    queue = ChronicleQueue.singleBuilder(workload.directory).blockSize(1 << 30).build();
    appender = queue.createAppender();
  }

  @Override
  public void write() {
    try (DocumentContext excerpt = appender.writingDocument()) {
      Bytes<?> bytes = excerpt.wire().bytes();
      for (int i = 0; i < workload.records; i++) {
        bytes.writeInt(workload.valueBytes).write(workload.nextValue());
      }
    }
  }

  @Override
  public void await() {
    // A closed excerpt is in the page cache.
  }

  @Override
  public void startReading() {
    tailer = queue.createTailer();
  }

  @Override
  public long poll() {
    try (DocumentContext excerpt = tailer.readingDocument()) {
      if (!excerpt.isPresent()) return 0;
      Bytes<?> bytes = excerpt.wire().bytes();
      long total = 0;
      while (bytes.readRemaining() >= Integer.BYTES) {
        int length = bytes.readInt();
        bytes.readSkip(length);
        total += length;
      }
      return total;
    }
  }

  @Override
  public void close() {
    queue.close();
    BackgroundResourceReleaser.releasePendingResources();
  }
}
