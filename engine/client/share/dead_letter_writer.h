// Writes the dead letters of an engine's share groups.
#pragma once

#include <atomic>
#include <memory>

#include "client/client.h"

namespace inlog::internal {

// Each letter is written in a transaction that also accepts its record, so it appears exactly once.
// The thread starts with the first letter. Safe to call from any thread.
class DeadLetterWriter {
 public:
  explicit DeadLetterWriter(Client client);

  // Never waits, and may be called under a group's lock.
  void Wake();
  // Tries once to write the letters that are waiting. Those that remain are written after the next
  // Open.
  void Stop();

 private:
  void WriteAll();
  // Returns whether the group may have more letters that can be written now.
  bool WriteSome(const std::string& name, ShareGroup& group);
  absl::Status WriteInTransaction(const std::string& group, const std::string& topic,
                                  const Acquired& letters, size_t first, size_t count);
  void GiveBack(const std::string& name, ShareGroup& group, std::span<const ShareRecord> records,
                const std::string& error, const absl::Status& failure);

  const Client client_;
  std::atomic<bool> woken_{false};
  std::atomic<bool> stopping_{false};
  // These two are for the worker's thread.
  MemberToken token_ = 0;
  std::unique_ptr<Producer> producer_;
  Worker worker_;
};

}  // namespace inlog::internal
