// The file in which a file sink notes what its output holds. Each checkpoint is one line of JSON,
// and the last whole line counts. So a checkpoint costs one append and one sync, and a torn one is
// ignored.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "connectors/file/plain_file.h"
#include "inlog/connect.h"

namespace inlog::connect {

struct Checkpoint {
  // The output's first `size` bytes, and the files that were rolled, hold the records before these
  // positions. By the connector's name.
  std::map<std::string, SinkPositions> positions{};
  uint64_t size = 0;
  Fingerprint fingerprint{};
  // If false, any bytes after `size` are somebody else's, and must stay.
  bool writing = false;
  // When the output got its first bytes, and the number of the last file that was rolled.
  int64_t started_ms = 0;
  int64_t rolled = 0;
};

class CheckpointFile {
 public:
  explicit CheckpointFile(const std::string& output);

  // Needs no lock.
  absl::StatusOr<Checkpoint> Read() const;
  // Keeps other sinks out until Unlock.
  absl::Status Lock();
  void Unlock() { file_ = PlainFile(); }

  // These two return once the checkpoint is durable. Replace must come first, and after any
  // failure. It also syncs the directory.
  absl::Status Replace(const Checkpoint& checkpoint);
  absl::Status Append(const Checkpoint& checkpoint);

 private:
  const std::string output_;
  const std::string path_;
  PlainFile file_;
  size_t appended_bytes_ = 0;
};

}  // namespace inlog::connect
