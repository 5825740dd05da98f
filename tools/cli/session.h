#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "inlog/engine.h"

namespace inlog::cli {

enum class IfMissing : uint8_t { kFail, kCreate };

// Owns the engine, so that it can outlast a command. The engine's events go to standard error.
class Session {
 public:
  // The engine lives until Close(), or until another directory is opened.
  absl::StatusOr<Engine*> Open(const std::string& directory,
                               IfMissing if_missing = IfMissing::kFail);
  // Always opens afresh.
  absl::StatusOr<Engine*> OpenWith(EngineOptions options);
  absl::Status Close();

 private:
  std::string directory_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace inlog::cli
