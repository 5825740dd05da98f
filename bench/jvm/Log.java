/** One topic's worth of a peer, empty at first. Closing it ends its threads. */
interface Log {
  /** Hands over the records of one call, together. It need not wait for them to be stored. */
  void write() throws Exception;

  /** Returns once all that was written is as safe as the workload asks. */
  void await() throws Exception;

  /** Writes the records of one call, and waits for them. */
  default void append() throws Exception {
    write();
    await();
  }

  /** Starts to read from the first record. Another thread may then poll. */
  void startReading() throws Exception;

  /** Returns the bytes in the next values, or 0 if there are none yet. */
  long poll() throws Exception;

  void close() throws Exception;
}
