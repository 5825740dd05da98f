#pragma once

#include <mutex>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "inlog/event.h"

namespace inlog::cli {

// Prints an engine's events on standard error. Damage that a read finds is reported both as an
// event and as the read's error. So such an event is held back, and printed only if no error
// contains its message.
//
// Safe to call from any thread.
class Warnings {
 public:
  void Add(const Event& event);
  void PrintError(const absl::Status& status);
  // Prints the events that were held back, except those whose message `error` contains.
  void Flush(const absl::Status& error);

 private:
  std::mutex mutex_;
  std::set<std::string> held_;
  std::set<std::string> errors_;
};

}  // namespace inlog::cli
