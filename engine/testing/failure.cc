#include "testing/failure.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "base/errors.h"

namespace inlog {
namespace {

[[noreturn]] void PrintAndAbort(const std::string& message) {
  absl::FPrintF(stderr, "inlog::testing: %s\n", message);
  std::abort();
}

constinit std::atomic<void (*)(const std::string&)> default_handler{PrintAndAbort};

}  // namespace

void testing::SetDefaultFailureHandler(void (*handler)(const std::string& message)) {
  default_handler.store(handler);
}

namespace internal {

std::optional<uint64_t> SeedToReplay() {
  const char* text = std::getenv(kSeedVariable);  // NOLINT(concurrency-mt-unsafe): only read.
  if (text == nullptr || *text == '\0') return std::nullopt;
  uint64_t seed = 0;
  if (!absl::SimpleAtoi(text, &seed)) {
    PrintAndAbort(absl::StrFormat("%s is %s, which is not a seed", kSeedVariable, Quoted(text)));
  }
  return seed;
}

void Failures::Report(std::string_view message) const {
  if (handler_) {
    handler_(Explain(message));
  } else {
    default_handler.load()(Explain(message));
  }
}

void Failures::Abort(std::string_view message) const { PrintAndAbort(Explain(message)); }

std::string Failures::Explain(std::string_view message) const {
  if (!seed_) return std::string(message);
  return absl::StrFormat("seed %d: %s\nTo replay it with a trace, set %s=%d", *seed_, message,
                         kSeedVariable, *seed_);
}

}  // namespace internal
}  // namespace inlog
