import java.io.File;
import java.util.Random;

/** What one call writes, and where. */
final class Workload {
  final File directory;
  final int valueBytes;
  final int records;
  /** Whether an acknowledgement must survive a power cut, or only the death of the process. */
  final boolean synced;

  /** A megabyte of random values, as the other contenders have. */
  private final byte[][] values;

  private int next;

  Workload(File directory, int valueBytes, int records, boolean synced) {
    this.directory = directory;
    this.valueBytes = valueBytes;
    this.records = records;
    this.synced = synced;
    values = new byte[(1 << 20) / valueBytes][valueBytes];
    Random random = new Random(1);
    for (byte[] value : values) random.nextBytes(value);
  }

  byte[] nextValue() {
    if (next == values.length) next = 0;
    return values[next++];
  }

  long callBytes() {
    return (long) valueBytes * records;
  }
}
