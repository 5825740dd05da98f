import io.aeron.Aeron;
import io.aeron.ExclusivePublication;
import io.aeron.Publication;
import io.aeron.Subscription;
import io.aeron.archive.Archive;
import io.aeron.archive.ArchiveThreadingMode;
import io.aeron.archive.ArchivingMediaDriver;
import io.aeron.archive.checksum.Checksums;
import io.aeron.archive.client.AeronArchive;
import io.aeron.archive.status.RecordingPos;
import io.aeron.driver.MediaDriver;
import io.aeron.driver.ThreadingMode;
import io.aeron.logbuffer.BufferClaim;
import io.aeron.logbuffer.FragmentHandler;
import io.aeron.logbuffer.Header;
import java.util.concurrent.TimeUnit;
import org.agrona.DirectBuffer;
import org.agrona.MutableDirectBuffer;
import org.agrona.concurrent.YieldingIdleStrategy;
import org.agrona.concurrent.status.CountersReader;

/**
 * An Aeron publication in shared memory, which the Archive records with CRC-32C. A call is one
 * message, in which each value follows its length, and is stored once the recording has passed it.
 */
final class AeronLog implements Log, FragmentHandler {
  private static final String CONTROL = "aeron:ipc?term-length=64k";
  // The largest call fits one frame.
  private static final String DATA = "aeron:ipc?term-length=16m|mtu=32k|sparse=false";
  private static final String REPLAY = "aeron:ipc?sparse=false";
  private static final int RECORDED_STREAM = 1001;
  private static final int REPLAYED_STREAM = 1002;

  private final Workload workload;
  private final ArchivingMediaDriver driver;
  private final AeronArchive archive;
  private final ExclusivePublication publication;
  private final CountersReader counters;
  private final int recorded;
  private final BufferClaim claim = new BufferClaim();
  private Subscription replay;
  private long polledBytes;

  AeronLog(Workload workload) {
    this.workload = workload;
    int syncLevel = workload.synced ? 1 : 0;
    // The shared modes are those for few cores. The archive's thread never sleeps.
    driver =
        ArchivingMediaDriver.launch(
            new MediaDriver.Context()
                .threadingMode(ThreadingMode.SHARED)
                .dirDeleteOnShutdown(true),
            new Archive.Context()
                .archiveDir(workload.directory)
                .threadingMode(ArchiveThreadingMode.SHARED)
                .idleStrategySupplier(YieldingIdleStrategy::new)
                .fileSyncLevel(syncLevel)
                .catalogFileSyncLevel(syncLevel)
                .recordChecksum(Checksums.crc32c())
                .replayChecksum(Checksums.crc32c())
                .controlChannelEnabled(false)
                .localControlChannel(CONTROL)
                .archiveClientContext(new AeronArchive.Context().controlResponseChannel(CONTROL))
                .replicationChannel("aeron:udp?endpoint=127.0.0.1:0")); // Required, never opened.
    archive =
        AeronArchive.connect(
            new AeronArchive.Context()
                .controlRequestChannel(CONTROL)
                .controlResponseChannel(CONTROL));
    publication = archive.addRecordedExclusivePublication(DATA, RECORDED_STREAM);
    counters = archive.context().aeron().countersReader();
    recorded = awaitRecording();
  }

  private int awaitRecording() {
    long deadline = System.nanoTime() + TimeUnit.MINUTES.toNanos(1);
    while (System.nanoTime() < deadline) {
      int counter =
          RecordingPos.findCounterIdBySession(
              counters, publication.sessionId(), archive.archiveId());
      if (counter != Aeron.NULL_VALUE) return counter;
      Thread.yield();
    }
    throw new IllegalStateException("the recording did not start");
  }

  @Override
  public void write() {
    int length = workload.records * (Integer.BYTES + workload.valueBytes);
    for (long result; (result = publication.tryClaim(length, claim)) < 0; Thread.yield()) {
      if (result != Publication.BACK_PRESSURED && result != Publication.ADMIN_ACTION) {
        checkRecording();
      }
    }
    MutableDirectBuffer buffer = claim.buffer();
    for (int i = 0, at = claim.offset(); i < workload.records; i++) {
      buffer.putInt(at, workload.valueBytes);
      buffer.putBytes(at + Integer.BYTES, workload.nextValue());
      at += Integer.BYTES + workload.valueBytes;
    }
    claim.commit();
  }

  @Override
  public void await() {
    long position = publication.position();
    for (int spins = 1; counters.getCounterValue(recorded) < position; spins++) {
      Thread.onSpinWait();
      if (spins % 256 != 0) continue;
      checkRecording();
      Thread.yield();
    }
  }

  private void checkRecording() {
    if (counters.getCounterState(recorded) != CountersReader.RECORD_ALLOCATED) {
      throw new IllegalStateException("the recording stopped");
    }
  }

  @Override
  public void startReading() {
    long recording = RecordingPos.getRecordingId(counters, recorded);
    replay = archive.replay(recording, 0, AeronArchive.NULL_LENGTH, REPLAY, REPLAYED_STREAM);
    while (!replay.isConnected()) {
      archive.checkForErrorResponse();
      Thread.yield();
    }
  }

  @Override
  public long poll() {
    polledBytes = 0;
    if (replay.poll(this, 500) == 0) Thread.yield();
    return polledBytes;
  }

  @Override
  public void onFragment(DirectBuffer buffer, int offset, int length, Header header) {
    for (int at = offset; at < offset + length; ) {
      int valueBytes = buffer.getInt(at);
      polledBytes += valueBytes;
      at += Integer.BYTES + valueBytes;
    }
  }

  @Override
  public void close() {
    archive.close();
    driver.close();
  }
}
