import java.io.File;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.stream.IntStream;

/** What one call writes, and where. */
final class Workload {
  /** The same as in keyed.cc. */
  private static final byte[][] KEYS =
      IntStream.range(0, 100_000)
          .mapToObj(key -> "customer-%05d".formatted(key).getBytes(StandardCharsets.UTF_8))
          .toArray(byte[][]::new);

  final File directory;
  final int valueBytes;
  final int records;
  /** Whether an acknowledgement must survive a power cut, or only the death of the process. */
  final boolean synced;

  final boolean keyed;
  final int partitions;
  final int threads;

  /** A megabyte of random values, as the other contenders have. */
  private final byte[][] values;

  // Threads share these without a lock. A race only makes a key or a value come twice.
  private int nextValue;
  private int nextKey;

  /** Takes the words of Peer's request "open". */
  Workload(String[] words) {
    valueBytes = Integer.parseInt(words[1]);
    records = Integer.parseInt(words[2]);
    synced = words[3].equals("1");
    keyed = words[4].equals("1");
    partitions = Integer.parseInt(words[5]);
    threads = Integer.parseInt(words[6]);
    directory = new File(words[7]);
    values = new byte[(1 << 20) / valueBytes][valueBytes];
    Random random = new Random(1);
    for (byte[] value : values) random.nextBytes(value);
  }

  byte[] nextValue() {
    int index = nextValue;
    nextValue = index + 1 == values.length ? 0 : index + 1;
    return values[index];
  }

  byte[] nextKey() {
    int index = nextKey;
    nextKey = index + 1 == KEYS.length ? 0 : index + 1;
    return KEYS[index];
  }

  long callBytes() {
    return (long) valueBytes * records;
  }
}
