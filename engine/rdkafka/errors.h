#pragma once

#include <string>

#include "rdkafka/abi.h"

namespace inlog::internal::rdkafka {

// Stands behind rd_kafka_error_t. A default Failure means that nothing failed.
class Failure : public Opaque<Failure, rd_kafka_error_t> {
 public:
  // What the application may do next.
  enum class Kind : uint8_t { kPlain, kRetriable, kAbortable, kFatal };

  Failure() = default;
  Failure(Code error, std::string why, Kind how = Kind::kPlain)
      : code(error), text(std::move(why)), kind(how) {}
  explicit Failure(const absl::Status& status, Kind how = Kind::kPlain);

  bool failed() const { return code != kNoError; }
  // Null if nothing failed. Otherwise a copy, for the caller to destroy.
  rd_kafka_error_t* ToCaller() const { return failed() ? (new Failure(*this))->handle() : nullptr; }

  Code code = kNoError;
  std::string text;
  Kind kind = Kind::kPlain;
};

// The code that a Kafka broker, or librdkafka itself, gives for this cause.
Code CodeOf(const absl::Status& status);

// The engine is gone, so its producers and consumers must be made again.
bool IsEngineGone(const absl::Status& status);
// The same call may work later, when a broker or the directory's holder is back.
bool IsTransient(const absl::Status& status);

// For the older calls, which report through rd_kafka_last_error() and errno. Returns 0 or -1.
int SetLastError(Code code);

}  // namespace inlog::internal::rdkafka
