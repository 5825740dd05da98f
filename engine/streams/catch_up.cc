// Waits until an application has caught up, judging by the offsets that its group has committed.
#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "streams/application_state.h"
#include "streams/unread_records.h"

namespace inlog::streams::internal {
namespace {

class CatchUp {
 public:
  CatchUp(ApplicationContext& shared, absl::Duration timeout)
      : shared_(shared), plan_(shared.plan), deadline_(shared.runtime->Now() + timeout) {}

  // Each pass reads the end offsets of the inputs and waits until they are committed. So each pass
  // follows the records one topic further through the topology.
  absl::Status Run() {
    INLOG_ASSIGN_OR_RETURN(consumer_, shared_.cluster.NewConsumer({.group = plan_.options.id}));
    const size_t passes = plan_.HasLoop() ? SIZE_MAX : plan_.inputs.size() + plan_.patterns.size();
    for (size_t pass = 0; pass < passes; ++pass) {
      const std::map<TopicPartition, Offset> before = ends_;
      INLOG_RETURN_IF_ERROR(Until("the ends of its topics", [&] { return TakeEnds(pass == 0); }));
      if (ends_ == before) break;
      for (const auto& end : ends_) {
        std::optional<Offset> last_seen;
        INLOG_RETURN_IF_ERROR(Until("the end of " + end.first.ToString(),
                                    [&] { return HasReached(end.first, end.second, last_seen); }));
      }
      INLOG_RETURN_IF_ERROR(Until("its tasks to start", [&] { return AllAreRunning(); }));
      std::optional<std::map<size_t, int64_t>> targets;
      INLOG_RETURN_IF_ERROR(
          Until("stream time to reach its last records", [&] { return TimersHaveRun(targets); }));
      const uint64_t request = shared_.state.RequestSettling();
      INLOG_RETURN_IF_ERROR(Until("its threads to commit", [&]() -> absl::StatusOr<bool> {
        return shared_.state.Settled(request);
      }));
    }
    return AwaitGlobalTables();
  }

  absl::Status RunUntilRestored() {
    INLOG_RETURN_IF_ERROR(
        Until("its topics to be online", [&] { return TakeEnds(/*of_all=*/true); }));
    INLOG_RETURN_IF_ERROR(Until("its tasks to start", [&] { return AllAreRunning(); }));
    return AwaitGlobalTables();
  }

 private:
  absl::Status AwaitGlobalTables() {
    if (plan_.graph.global_tables.empty()) return shared_.state.Obstacle();
    const uint64_t request = shared_.global_tables.RequestCatchUp();
    return Until("its global tables", [&]() -> absl::StatusOr<bool> {
      return shared_.global_tables.HasCaughtUp(request);
    });
  }

  // An error from `done` is treated as temporary, as most errors are.
  template <typename Done>
  absl::Status Until(const std::string& what, const Done& done) {
    // Other instances do not notify this one's ApplicationState, so check on a timer too.
    constexpr absl::Duration kLookAgain = absl::Milliseconds(100);
    Runtime& runtime = *shared_.runtime;
    while (true) {
      const Signal::Ticket ticket = shared_.state.changed.ticket();
      INLOG_RETURN_IF_ERROR(runtime.status());
      INLOG_RETURN_IF_ERROR(shared_.state.Obstacle());
      const absl::StatusOr<bool> is_done = done();
      if (is_done.value_or(false)) return absl::OkStatus();
      if (ReasonOf(is_done.status()) == Reason::kUnknownTopic) return is_done.status();
      const Instant now = runtime.Now();
      if (now >= deadline_) {
        const absl::Status trouble = is_done.ok() ? shared_.state.Health(now) : is_done.status();
        return Error(Reason::kTimedOut, "the application has not caught up: it waits for %s%s%s",
                     what, trouble.ok() ? "" : "; ", trouble.message());
      }
      runtime.Wait(shared_.state.changed, ticket, std::min(deadline_, now + kLookAgain))
          .IgnoreError();
    }
  }

  absl::StatusOr<bool> TakeEnds(bool of_all) {
    INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> inputs,
                           plan_.ListInputs(shared_.cluster.admin()));
    for (const std::string& name : inputs) {
      const bool written = plan_.outputs.contains(name);
      if (!written && !of_all) continue;
      INLOG_ASSIGN_OR_RETURN(const TopicDescription topic,
                             shared_.cluster.admin().DescribeTopic(name));
      for (const PartitionDescription& partition : topic.partitions) {
        if (!partition.leader) return false;
        // In a topic that the application writes, its transactions may be committed but not yet
        // visible, so wait for the end. In other topics, a transaction may stay open.
        ends_[{name, partition.partition}] =
            written ? partition.offsets.end : partition.stable_offset;
      }
    }
    return true;
  }

  absl::StatusOr<bool> HasReached(const TopicPartition& partition, Offset end,
                                  std::optional<Offset>& last_seen) {
    INLOG_ASSIGN_OR_RETURN(const auto committed, consumer_->Committed(partition));
    Offset next = committed ? committed->offset : 0;
    if (next >= end) return true;
    // The group never commits past markers and aborted records at the end of a log, so check
    // whether only those remain. On Kafka that costs a connection, so skip the check while the
    // group is far behind and advancing.
    constexpr Offset kFew = 16;
    if (std::exchange(last_seen, next) != next && end - next > kFew) return false;
    INLOG_ASSIGN_OR_RETURN(const OffsetRange visible, consumer_->Offsets(partition));
    if (visible.end < end) return false;
    INLOG_ASSIGN_OR_RETURN(const bool has_more,
                           HasRecords(*consumer_, partition, {std::max(next, visible.start), end}));
    return !has_more;
  }

  // In a shared timeline, records of one task close the windows of all tasks. The first call sets
  // the stream times that each such timeline must reach.
  absl::StatusOr<bool> TimersHaveRun(std::optional<std::map<size_t, int64_t>>& targets) {
    std::vector<std::pair<TopicPartition, size_t>> timed;
    for (const auto& [partition, end] : ends_) {
      const NodePlace& place = plan_.PlaceOf(partition.topic);
      if (place.is_timed() && plan_.stages.is_shared[place.timeline])
        timed.emplace_back(partition, place.timeline);
    }
    // If no partition becomes idle, each keeps its own time.
    if (timed.empty() || plan_.options.max_idle == absl::InfiniteDuration()) return true;
    INLOG_ASSIGN_OR_RETURN(auto committed, ReadProgress(shared_.cluster.admin(), plan_.options.id));
    for (const auto& [partition, timeline] : timed)
      committed[partition] = committed[partition].For(plan_.PlaceOf(partition.topic));
    if (!targets) {
      targets.emplace();
      for (const auto& [partition, timeline] : timed) {
        int64_t& target = targets->emplace(timeline, -1).first->second;
        target = std::max(target, committed[partition].seen_ms);
      }
    }
    return std::ranges::all_of(timed, [&](const auto& input) {
      return committed[input.first].done_ms >= targets->at(input.second);
    });
  }

  // Whether each input is running in this instance or is assigned to another.
  absl::StatusOr<bool> AllAreRunning() {
    std::set<TopicPartition> missing;
    for (const auto& [partition, end] : ends_) {
      if (!shared_.state.Runs(partition)) missing.insert(partition);
    }
    if (missing.empty()) return true;
    INLOG_ASSIGN_OR_RETURN(const GroupDescription group,
                           shared_.cluster.admin().DescribeGroup(plan_.options.id));
    for (const MemberDescription& member : group.members) {
      if (!member.present || member.client_id.starts_with(shared_.client_prefix)) continue;
      for (const TopicPartition& partition : member.assignment) missing.erase(partition);
    }
    return missing.empty();
  }

  ApplicationContext& shared_;
  const Plan& plan_;
  const Instant deadline_;
  std::unique_ptr<Consumer> consumer_;
  std::map<TopicPartition, Offset> ends_;
};

}  // namespace

absl::Status AwaitCaughtUp(ApplicationContext& shared, absl::Duration timeout) {
  INLOG_RETURN_IF_ERROR(shared.runtime->status());
  ++shared.state.waiters;
  const absl::Cleanup leave = [&] { --shared.state.waiters; };
  // Wake the threads, so that none sleeps with uncommitted work.
  shared.state.RequestSettling();
  return CatchUp(shared, timeout).Run();
}

absl::Status AwaitRestored(ApplicationContext& shared, absl::Duration timeout) {
  INLOG_RETURN_IF_ERROR(shared.runtime->status());
  // A thread looks for new topics of a pattern at each request.
  shared.state.RequestSettling();
  return CatchUp(shared, timeout).RunUntilRestored();
}

}  // namespace inlog::streams::internal
