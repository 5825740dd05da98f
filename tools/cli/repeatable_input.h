#pragma once

#include <sys/types.h>

#include <cstddef>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace inlog::cli {

// Standard input, for a command that may have to read it again from its start. Input that is not a
// file is copied, up to 1 GiB, into a file that has no name and so disappears with the process.
class RepeatableInput {
 public:
  // The copy takes its space in `directory`.
  explicit RepeatableInput(const std::string& directory);
  RepeatableInput(const RepeatableInput&) = delete;
  RepeatableInput& operator=(const RepeatableInput&) = delete;
  ~RepeatableInput() { DropCopy(); }

  // As ReadInput.
  absl::StatusOr<size_t> Read(std::span<char> buffer);
  // Returns false if some of what was read could not be kept.
  bool Rewind();

 private:
  void DropCopy();

  // Where the input began, or -1 unless it is a file.
  const off_t file_start_;
  int copy_ = -1;
  off_t copied_bytes_ = 0;
  off_t position_ = 0;
};

}  // namespace inlog::cli
