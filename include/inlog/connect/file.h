// The connectors for text files. Link inlog::connect_file. They use the real filesystem, even in a
// simulation, and the source compares the times of its files with the real clock.
// docs/connectors.md has the details.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "inlog/connect.h"

namespace inlog::connect {

// Each field is like the flag of the same name of `inlog produce` and `inlog consume`, and is unset
// if the flag is not given.
struct FileFormat {
  std::optional<std::string> format{};     // "text", "jsonl" or "csv".
  std::optional<std::string> encoding{};   // "utf8", "hex" or "base64".
  std::optional<std::string> separator{};  // ",", ";", "|" or "tab".
  std::vector<std::string> properties{};   // Such as "parse.key=true" or "print.key=true".
};

struct FileSourceOptions {
  // A path, or a pattern with the shell's wildcards.
  std::string file{};
  // May be empty for JSON lines and CSV, whose records then name their topics.
  std::string topic{};
  // A last line that has no newline counts as whole once its file has not changed for this long. If
  // that line grows later, its rest is rejected as input that does not fit.
  absl::Duration last_line_wait = absl::InfiniteDuration();

  FileFormat lines{};
  // Like the flags of `inlog produce`.
  std::optional<std::string> key_column{};
  std::optional<std::string> value_column{};
  std::optional<std::string> timestamp_column{};
  std::optional<std::string> timestamp_unit{};
};

// Reads each line exactly once, and follows files that grow, or are rotated or truncated.
absl::StatusOr<std::unique_ptr<Source>> NewFileSource(FileSourceOptions options);

struct FileSinkOptions {
  // Records are appended to it. Its directory must exist. The positions are in ".NAME.positions"
  // beside it, which also locks out a second sink.
  std::string file{};
  // Before the file would grow past this size, or when its first record was written this long ago,
  // "out.csv" is renamed to "out.000001.csv", and so on. A renamed file never changes.
  uint64_t roll_bytes = UINT64_MAX;
  absl::Duration roll_interval = absl::InfiniteDuration();

  FileFormat lines{};
  // Like the flags of `inlog consume`.
  std::optional<std::string> columns{};
  std::optional<std::string> key_deserializer{};
  std::optional<std::string> value_deserializer{};
};

// Writes each record exactly once. After a crash, it first cuts an unfinished batch off the file.
absl::StatusOr<std::unique_ptr<Sink>> NewFileSink(FileSinkOptions options);

}  // namespace inlog::connect
