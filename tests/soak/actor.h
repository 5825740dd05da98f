// What the roles of a soak share. checker/checker.h lists the lines that they tell the checker.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <sstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "inlog/inlog.h"
#include "inlog/status_macros.h"
#include "support/must.h"
#include "testing/rng.h"

namespace inlog::soak {

using test::Must;
using test::Require;

// A record's id is its series times this, plus its number in the series.
inline constexpr int64_t kSeries = 1'000'000'000;
inline constexpr int32_t kBrokers = 3;
inline constexpr int32_t kOrderPartitions = 3;
inline constexpr int64_t kCounters = 8;
// Every topic but "counters", which is compacted.
inline const std::vector<std::string> kAuditedTopics = {"orders",  "copies",  "dead",  "results",
                                                        "rejects", "tallies", "lines", "rows"};

// From any thread or process. Once this returns, the checker gets the line whatever becomes of the
// process, and gets it before any line that is told later.
template <typename... Words>
void Tell(std::string_view what, const Words&... words) {
  std::ostringstream text;
  text << what;
  ((text << ' ' << words), ...);
  std::string line = text.str();
  // A pipe takes a write this short whole or not at all.
  line.resize(std::min<size_t>(line.size(), PIPE_BUF - 1));
  std::ranges::replace(line, '\n', ' ');
  line += '\n';
  Require(write(STDOUT_FILENO, line.data(), line.size()) == std::ssize(line),
          "the checker has stopped");
}

// Whether `status` is OK. An error that neither a kill nor a stopped broker explains fails the
// soak.
bool Ok(const absl::Status& status, std::string_view call);
// The first number in a record's value.
int64_t IdOf(std::string_view value);

// One role's thread in one process.
struct Actor {
  // Sleeps for up to this long, except in the last process.
  void Rest(int64_t most_ms);

  Engine& engine;
  const std::string& root;
  const std::atomic<bool>& stopping;
  // In the last process nothing is killed, and the roles run one after another. A reader then
  // returns once it has caught up, and any other role after one round.
  bool last = false;
  // No other actor of the soak has the same.
  int64_t id = 0;
  // The processes that replace each other have the same.
  int64_t slot = 0;
  internal::Rng rng;
  int64_t next_record = id * kSeries;
};

// A role returns after an error, or once its process is stopping. Its process calls it again.
using Role = absl::Status (*)(Actor& actor);

// writers.cc
absl::Status AppendOrders(Actor& actor);
absl::Status SendOrders(Actor& actor);
absl::Status TransactOrders(Actor& actor);
absl::Status CountByKey(Actor& actor);
// Ends each partition of "orders" with a plain record, so that a group's lag can reach zero.
absl::Status SealOrders(Actor& actor);

// readers.cc
absl::Status Audit(Actor& actor);
absl::Status CopyOrders(Actor& actor);
absl::Status Listen(Actor& actor);
absl::Status WorkOnJobs(Actor& actor);
absl::Status Tally(Actor& actor);

// connectors.cc
absl::Status Connect(Actor& actor);
// These three are for the supervisor, which plays the world outside inlog.
void CreateConnectorFiles(const std::string& root);
void FeedConnectors(const std::string& root, int64_t round);
void TellWhatSinksWrote(const std::string& root);

// operators.cc
void CreateTopics(Engine& engine);
absl::Status RestartBrokers(Actor& actor);
absl::Status BackUp(Actor& actor);
// Verifies the engine's files, and tells all of its records as the view `name`.
void Inspect(Engine& engine, const std::string& name);

}  // namespace inlog::soak
