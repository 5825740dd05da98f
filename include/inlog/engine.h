// The embedded cluster: a directory, and the threads that look after it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/admin.h"
#include "inlog/cluster.h"
#include "inlog/event.h"

namespace inlog {

struct EngineOptions {
  // An inlog directory, an empty one, or a path to create.
  std::string directory{};
  // If false, a directory that is missing or empty fails with kNotFound.
  bool create_if_missing = true;
  // Creates an unknown topic when it is first written or subscribed to, like `topic_template`
  // (whose name is ignored).
  bool auto_create_topics = false;
  TopicSpec topic_template{};
  // How long after a write the engine syncs kProcessCrash topics, and notes how far every log is
  // synced. It bounds what a power cut can take from such a topic, and what recovery must read.
  absl::Duration sync_interval = absl::Seconds(1);
  // Runs on the engine's delivery thread, also for what Open found.
  std::function<void(const Event& event)> on_event{};
};

// Safe to call from any thread. It opens no socket, installs no signal handler, prints nothing and
// uses no CPU while idle. Two engines in one process share nothing.
class Engine : public Cluster {
 public:
  // Locks the directory and, after a crash, recovers it. A directory that is locked, of a newer
  // format or someone else's is refused (kDirectoryLocked, kUnsupportedFormat, kForeignDirectory)
  // and left untouched.
  static absl::StatusOr<std::unique_ptr<Engine>> Open(EngineOptions options);

  // Refuses new calls, finishes the Sends and commits under way, ends every wait, joins the
  // threads, syncs everything and unlocks the directory. Returns an error if something could not be
  // synced. The destructor calls it too. Not to be called from a callback, or a task of runtime().
  virtual absl::Status Close() = 0;

  // OK, or the first disk failure or damage seen since Open.
  virtual absl::Status Health() const = 0;
  // The last 256 events, oldest first.
  virtual std::vector<Event> RecentEvents() const = 0;
};

}  // namespace inlog
