#pragma once

#include <mutex>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "inlog/event.h"

namespace inlog::cli {

// Prints an engine's events on standard error. Damage that a read runs into is both an event and
// the read's error, so that event is held back, and printed only if no error has said the same.
//
// Safe to call from any thread.
class Warnings {
 public:
  void Add(const Event& event);
  void PrintError(const absl::Status& status);
  // Prints what was held back, except what `error` says.
  void Flush(const absl::Status& error);

 private:
  std::mutex mutex_;
  std::set<std::string> held_;
  std::set<std::string> errors_;
};

}  // namespace inlog::cli
