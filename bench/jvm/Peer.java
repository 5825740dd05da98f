import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import net.openhft.affinity.Affinity;

/**
 * Runs one peer for bench/jvm_peers.cc, and stays warm between rounds. It answers each line of its
 * input with a line of nanoseconds, and exits at the first failure.
 *
 * <pre>
 * open VALUE_BYTES RECORDS SYNCED KEYED PARTITIONS THREADS DIRECTORY
 * append CALLS              waits after each call, and shares the calls among the threads
 * send CALLS                waits after the last
 * read CALLS                reads what that many wrote, and fails on more or less
 * latency CALLS PAUSE PIN   the median and the 99th percentile, from a call to a reader
 * close
 * </pre>
 */
final class Peer {
  private static final long PATIENCE_NS = TimeUnit.MINUTES.toNanos(1);

  private final String name;
  private Workload workload;
  private Log log;

  private Peer(String name) {
    this.name = name;
  }

  public static void main(String[] arguments) {
    PrintStream answers = System.out;
    System.setOut(System.err);
    Peer peer = new Peer(arguments[0]);
    try (var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))) {
      for (String line = input.readLine(); line != null; line = input.readLine()) {
        answers.println(peer.answer(line.split(" ", 8)));
        answers.flush();
      }
    } catch (Throwable failure) {
      failure.printStackTrace();
      System.exit(1); // A peer's own threads would keep the process alive.
    }
    System.exit(0);
  }

  private String answer(String[] words) throws Exception {
    int number = words.length > 1 ? Integer.parseInt(words[1]) : 0;
    if (words[0].equals("read")) log.startReading();
    long start = System.nanoTime();
    switch (words[0]) {
      case "open" -> open(new Workload(words));
      case "append" -> appendOnThreads(number);
      case "send" -> send(number);
      case "read" -> read(number);
      case "latency" -> {
        return latency(number, Long.parseLong(words[2]), words[3].equals("1"));
      }
      case "close" -> log.close();
      default -> throw new IllegalArgumentException("unknown request " + words[0]);
    }
    return Long.toString(System.nanoTime() - start);
  }

  private void open(Workload opened) throws Exception {
    workload = opened;
    log =
        switch (name) {
          case "Aeron" -> new AeronLog(workload);
          case "Chronicle" -> new ChronicleLog(workload);
          case "Kafka" -> new KafkaStorageLog(workload);
          case "Kafka broker" -> new KafkaBrokerLog(workload, System.getenv("INLOG_KAFKA"));
          default -> throw new IllegalArgumentException("unknown peer " + name);
        };
  }

  private void appendOnThreads(int calls) throws Exception {
    int share = calls / workload.threads;
    List<FutureTask<Void>> others = new ArrayList<>();
    for (int i = 1; i < workload.threads; i++) {
      FutureTask<Void> task =
          new FutureTask<>(
              () -> {
                append(share);
                return null;
              });
      others.add(task);
      new Thread(task).start();
    }
    append(calls - share * others.size());
    for (FutureTask<Void> task : others) task.get();
  }

  private void append(int calls) throws Exception {
    for (int call = 0; call < calls; call++) log.append();
  }

  private void send(int calls) throws Exception {
    for (int call = 0; call < calls; call++) log.write();
    log.await();
  }

  private void read(int calls) throws Exception {
    long deadline = System.nanoTime() + PATIENCE_NS;
    long left = calls * workload.callBytes();
    while (left > 0) {
      long bytes = log.poll();
      if (bytes == 0 && System.nanoTime() > deadline) break;
      left -= bytes;
    }
    if (left != 0) throw new IllegalStateException(left + " bytes were written but not read");
  }

  /** The same method as in rows/latency.cc. */
  private String latency(int calls, long pauseNs, boolean pinned) throws Exception {
    BitSet allowed = Affinity.getAffinity();
    int processor = allowed.nextSetBit(0);
    log.startReading();
    FutureTask<long[]> reader =
        new FutureTask<>(
            () -> {
              if (pinned) Affinity.setAffinity(allowed.nextSetBit(processor + 1));
              return receive(calls);
            });
    new Thread(reader).start();
    if (pinned) Affinity.setAffinity(processor);
    long[] sent = pace(calls, pauseNs);
    if (pinned) Affinity.setAffinity(allowed);

    long[] latencies = reader.get(PATIENCE_NS, TimeUnit.NANOSECONDS);
    for (int call = 0; call < calls; call++) latencies[call] -= sent[call];
    Arrays.sort(latencies);
    return latencies[calls / 2] + " " + latencies[(int) (0.99 * calls)];
  }

  private long[] pace(int calls, long pauseNs) throws Exception {
    long[] sent = new long[calls];
    for (int call = 0; call < calls; call++) {
      long due = System.nanoTime() + pauseNs;
      long now = System.nanoTime();
      while (now < due) now = System.nanoTime();
      log.write();
      log.await();
      sent[call] = now;
    }
    return sent;
  }

  private long[] receive(int calls) throws Exception {
    long[] received = new long[calls];
    for (int done = 0; done < calls; ) {
      long bytes = log.poll();
      if (bytes == 0) continue;
      long now = System.nanoTime();
      for (; bytes > 0; bytes -= workload.callBytes()) received[done++] = now;
    }
    return received;
  }
}
