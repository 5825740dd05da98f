// What the tests of attaching between real processes share.
#pragma once

#include <unistd.h>

#include <functional>
#include <string>

#include "absl/time/clock.h"
#include "crash/child.h"
#include "support/engine_fixture.h"

namespace inlog::test {

// Only a test that fails waits this long.
inline constexpr absl::Duration kAttachedPatience = absl::Minutes(1);

class AttachedFixture : public ::testing::Test {
 protected:
  // A child has the directory of its parent.
  const std::string& directory() const { return directory_; }
  // Allows attaching, and has the topic "t" with two partitions.
  std::unique_ptr<Engine> Hold() const {
    auto engine = Must(Engine::Open({.directory = directory_, .allow_attaching = true}));
    Must(engine->admin().CreateTopicIfAbsent({.name = "t", .partitions = 2}));
    return engine;
  }
  absl::StatusOr<std::unique_ptr<Engine>> Attach(const AttachOptions& attach = {
                                                     .may_hold = false,
                                                     .timeout = kAttachedPatience}) const {
    return Engine::OpenOrAttach({.directory = directory_}, attach);
  }

  // Returns once the child has called StayUntilKilled.
  std::unique_ptr<Child> StartChild() const {
    auto child = std::make_unique<Child>(directory_);
    if (child->NextLine() != "ready") Require(false, "the child failed: %s", child->Wait().output);
    return child;
  }
  [[noreturn]] static void StayUntilKilled() {
    TellParent("ready");
    while (true) pause();
  }

  // `attempt` must take some time itself, as a call to another process does.
  static void RepeatUntil(const std::function<bool()>& attempt, const char* what) {
    const absl::Time deadline = absl::Now() + kAttachedPatience;
    while (!attempt()) Require(absl::Now() < deadline, "gave up waiting until %s", what);
  }

  static Strings Committed(Cluster& cluster, const TopicPartition& partition) {
    return Values(Must(Must(cluster.NewConsumer())->Read(partition, {0, INT64_MAX})));
  }

 private:
  // A child that is killed could not remove a directory of its own.
  const std::unique_ptr<TempDirectory> temp_ =
      ChildArgument() ? nullptr : std::make_unique<TempDirectory>();
  const std::string directory_ = temp_ != nullptr ? *temp_ / "data" : ChildArgument().value_or("");
};

}  // namespace inlog::test
