#include "keys/read_key.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "base/errors.h"
#include "broker/signal_watcher.h"
#include "keys/key_search.h"

namespace inlog::internal {
namespace {

// Gathers the result of one search.
class KeyResult {
 public:
  KeyResult(const ReadablePartition& partition, const KeyQuery& query)
      : partition_(partition),
        query_(query),
        decided_end_(partition.DecidedEnd(Isolation::kReadCommitted)) {}

  // Whether an open transaction has a record that is older than a record of the result, or that an
  // earlier leader has shown.
  bool has_hole() const { return has_hole_; }

  // Returns whether more records are needed.
  bool Add(FoundRecord& found) {
    const bool forward = query_.direction == Direction::kForward;
    if (found.open_producer) {
      passed_open_ = true;
      has_hole_ = (!forward && !views_.empty()) || found.view.offset < decided_end_;
      return !has_hole_;
    }
    has_hole_ = forward && passed_open_;
    if (views_.empty()) {
      views_.reserve(std::min<size_t>(query_.limit, 8));
      owners_.reserve(4);
    }
    views_.push_back(found.view);
    if (owners_.empty() || owners_.back() != found.owner) owners_.push_back(std::move(found.owner));
    return !has_hole_ && views_.size() < query_.limit;
  }

  Records Take(ReadablePartition::Traffic& traffic) {
    if (views_.empty()) return {};
    const auto label = std::make_shared<const std::pair<std::string, TopicId>>(
        partition_.name().topic, partition_.topic_id());
    owners_.push_back(label);
    traffic.records = views_.size();
    for (RecordView& view : views_) {
      view.topic = label->first;
      view.partition = partition_.name().partition;
      view.topic_id = &label->second;
      traffic.bytes += PayloadSize(view);
    }
    return {std::move(views_), std::move(owners_)};
  }

 private:
  const ReadablePartition& partition_;
  const KeyQuery& query_;
  const Offset decided_end_;
  std::vector<RecordView> views_;
  std::vector<std::shared_ptr<const void>> owners_;
  bool passed_open_ = false;
  bool has_hole_ = false;
};

KeyLookup LookupFor(const ReplicaLog& log, const KeyQuery& query, OffsetRange visible) {
  const KeyLookup lookup{log.HashOf(query.key), visible, query.direction, query.limit};
  if (!query.from) return lookup;
  return lookup.Within(lookup.forward() ? OffsetRange{*query.from, INT64_MAX}
                                        : OffsetRange{0, std::min(*query.from, visible.end) + 1});
}

}  // namespace

absl::StatusOr<Records> ReadKey(ReadablePartition& partition, const KeyQuery& query,
                                Scheduler& caller) {
  // Most reads never wait, and so need neither the clock nor a watcher.
  std::optional<Instant> deadline;
  const auto get_deadline = [&] {
    return *(deadline ? deadline : deadline = caller.Now() + query.timeout);
  };
  std::shared_ptr<SignalWatcher> watcher;
  const absl::Cleanup unwatch = [&] {
    if (watcher != nullptr) partition.Unwatch(watcher.get());
  };
  for (SearchRetries retries;;) {
    const Signal::Ticket ticket = watcher == nullptr ? 0 : watcher->signal.ticket();
    if (watcher != nullptr) partition.WatchChanges(watcher);
    const ReadablePartition::Generation generation = partition.generation();
    const absl::StatusOr<ReadablePartition::Source> leader = partition.leader();
    if (!leader.ok()) {
      INLOG_RETURN_IF_ERROR(AwaitLeader(partition, caller, get_deadline()));
      continue;
    }
    // A commit that ends during the search must count for none of its records. This is read before
    // the high watermark, so all records of the earlier commits are visible.
    const Offset markers_end =
        leader->replica != nullptr ? leader->contents->end_offset() : kNoMarker;
    const OffsetRange visible{partition.start_offset(), leader->replica != nullptr
                                                            ? partition.high_watermark()
                                                            : partition.stable_offset()};
    if (partition.generation() != generation) continue;
    if (query.limit == 0) return Records();

    const ReplicaLog log{partition, *leader};
    KeyResult result(partition, query);
    const absl::Status searched =
        SearchKey(log, query.key, LookupFor(log, query, visible), visible.end, markers_end,
                  [&](FoundRecord& found) { return result.Add(found); });
    if (!searched.ok()) {
      if (retries.Allow(partition, generation, searched)) continue;
      return searched;
    }
    if (!result.has_hole()) {
      ReadablePartition::Traffic traffic;
      Records records = result.Take(traffic);
      partition.NoteRead(traffic);
      return records;
    }
    if (watcher == nullptr) {
      watcher = std::make_shared<SignalWatcher>("a transaction that has written the key");
      continue;
    }
    absl::Status waited = caller.Wait(watcher->signal, ticket, get_deadline());
    if (!absl::IsDeadlineExceeded(waited) && !caller.HasReached(*deadline)) {
      INLOG_RETURN_IF_ERROR(waited);
      continue;
    }
    return Error(
        Reason::kTimedOut,
        "timed out reading the key %s in %s: an open transaction has written it, and later "
        "records must wait for that transaction",
        Quoted(query.key), partition.name().ToString());
  }
}

int64_t KeyIndexLag(ReadablePartition& partition) {
  const absl::StatusOr<ReadablePartition::Source> leader = partition.leader();
  if (!leader.ok()) return 0;
  const ReplicaLog log{partition, *leader};
  return KeyIndex::Of(log).Lag(log);
}

}  // namespace inlog::internal
