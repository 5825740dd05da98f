#include "cli/report/snapshot.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_replace.h"
#include "cli/cluster_view.h"
#include "cli/errors.h"
#include "cli/interrupt.h"
#include "cli/json_writer.h"
#include "cli/problems.h"
#include "cli/progress.h"
#include "cli/report/latest_records.h"
#include "cli/share_tables.h"
#include "cli/text.h"

namespace inlog::cli {
namespace {

// These keep the page small whatever the log holds.
constexpr size_t kFieldBytesMax = size_t{16} << 10;
constexpr size_t kHeadersMax = 100;
constexpr size_t kRecordsBytesMax = size_t{64} << 20;
constexpr size_t kNextRecordsPerGroupMax = 20;
constexpr size_t kUnfinishedPerStateMax = 100;

// Cuts to at most kFieldBytesMax, and not in the middle of a UTF-8 character.
std::string_view Shortened(std::string_view bytes) {
  if (bytes.size() <= kFieldBytesMax) return bytes;
  size_t end = kFieldBytesMax;
  while (end > kFieldBytesMax - 3 && (bytes[end] & 0xC0) == 0x80) --end;
  return bytes.substr(0, end);
}

// Writes the JSON that TakeSnapshot returns.
class SnapshotWriter {
 public:
  SnapshotWriter(Engine& engine, Consumer& consumer, size_t records_per_topic)
      : engine_(engine), consumer_(consumer), records_per_topic_(records_per_topic) {}

  absl::StatusOr<std::string> Write(const Holder& holder, const std::string& directory) {
    INLOG_ASSIGN_OR_RETURN(state_, ClusterState::Of(engine_, holder));
    const std::vector<TopicDescription>& topics = state_.topics;
    std::map<BrokerId, BrokerLoad> loads = LoadsOf(topics);
    json_.Object([&] {
      json_.Field("directory", directory);
      json_.Field("time", absl::ToUnixMillis(state_.time));
      json_.Field("showsRecords", records_per_topic_ > 0);
      json_.Field("holder", holder.name);
      json_.Field("holderState", std::string_view(holder.StateName()));
      json_.List("brokers", state_.brokers,
                 [&](const auto& broker) { WriteBroker(broker, loads[broker.id]); });
      json_.List("transactions", state_.transactions,
                 [&](const auto& transaction) { WriteTransaction(transaction); });
      // Before the topics, whose records could fill the page.
      json_.List("groups", state_.groups, [&](const auto& group) { WriteGroup(group); });
      json_.List("shareGroups", state_.share_groups,
                 [&](const auto& group) { WriteShareGroup(group); });
      ProgressBar progress("Reading topics", ProgressBar::Unit::kItems);
      json_.List("topics", topics, [&](const TopicDescription& topic) {
        progress.Update(static_cast<uint64_t>(&topic - topics.data()), topics.size());
        WriteTopic(topic);
      });
      // Last, since reading records can find damage.
      state_.health = engine_.Health();
      json_.List("problems", FindProblems(state_, kStuckAfter), [&](const Problem& problem) {
        json_.Field("group", problem.group);
        json_.Field("message", TextOf(problem));
      });
      json_.List("events", engine_.RecentEvents(),
                 [&](const Event& event) { json_.Field("message", event.message); });
    });
    // Records are missing if the holder has left meanwhile.
    INLOG_RETURN_IF_ERROR(DescribeBrokers(engine_).status());
    return absl::StrReplaceAll(ForAbseil(json_.Dump()), {{"<", "\\u003c"}});
  }

 private:
  // A page without records must not show one through a handler's error.
  std::string TextOf(const Problem& problem) const {
    return records_per_topic_ > 0 ? problem.ToString() : problem.message;
  }

  void WriteTransaction(const TransactionDescription& transaction) {
    json_.Field("id", transaction.transactional_id);
    json_.Field("ageMs", transaction.transactional_id.empty()
                             ? std::nullopt
                             : std::optional(absl::ToInt64Milliseconds(state_.time -
                                                                       transaction.start_time)));
    json_.Field("partitions", NamesOf(transaction.partitions));
  }

  void WriteBroker(const BrokerDescription& broker, const BrokerLoad& load) {
    json_.Field("id", broker.id);
    json_.Field("directory", ShortPath(broker.directory));
    json_.Field("running", broker.status.ok());
    json_.Field("leaders", load.leaders);
    json_.Field("replicas", load.replicas);
    json_.Field("inSync", load.in_sync);
  }

  void WriteTopic(const TopicDescription& topic) {
    json_.Field("name", topic.name);
    json_.Field("replicationFactor", topic.replication_factor);
    json_.Field("settings", topic.settings);
    json_.List("partitions", topic.partitions, [&](const PartitionDescription& partition) {
      json_.Field("id", partition.partition);
      json_.Field("leader", partition.leader);
      json_.Field("replicas", partition.replicas);
      json_.Field("inSync", partition.in_sync);
      json_.Field("start", partition.offsets.start);
      json_.Field("end", partition.offsets.end);
      json_.Field("bytes", static_cast<int64_t>(partition.size_bytes));
    });
    LatestRecords latest;
    if (!Interrupted() && records_bytes_ < kRecordsBytesMax) {
      latest = ReadLatestRecords(consumer_, topic, records_per_topic_);
    }
    json_.Key("records");
    json_.Array([&] {
      for (const LatestRecords::Entry& entry : latest.entries) {
        if (records_bytes_ >= kRecordsBytesMax) break;
        json_.Object([&] { WriteRecord(entry.view); });
        records_bytes_ += json_.LastItemBytes();
      }
    });
    json_.Field("recordsLeftOut", records_bytes_ >= kRecordsBytesMax);
    json_.Field("problems", latest.problems);
  }

  void WriteRecord(const RecordView& record) {
    json_.Field("partition", record.partition);
    json_.Field("offset", record.offset);
    json_.Field("time", record.timestamp_ms);
    bool cut = record.headers.size() > kHeadersMax;
    const auto write = [&](std::string_view name, NullableBytes bytes) {
      cut |= bytes && bytes->size() > kFieldBytesMax;
      json_.Field(name, bytes ? NullableBytes(Shortened(*bytes)) : bytes);
    };
    write("key", record.key);
    write("value", record.value);
    std::vector<Header> headers = record.headers.ToVector();
    headers.resize(std::min(headers.size(), kHeadersMax));
    json_.List("headers", headers, [&](const Header& header) {
      write("key", header.key);
      write("value", header.value);
    });
    if (cut) json_.Field("cut", true);
  }

  void WriteGroup(const GroupDescription& group) {
    json_.Field("name", group.name);
    json_.Field("state", std::string_view(StateName(group.state)));
    json_.List("members", group.members, [&](const MemberDescription& member) {
      json_.Field("id", member.member_id);
      json_.Field("client", member.client_id);
      json_.Field("partitions", std::ssize(member.assignment));
    });
    json_.List("partitions", group.partitions, [&](const GroupPartition& each) {
      json_.Field("topic", each.partition.topic);
      json_.Field("id", each.partition.partition);
      json_.Field("committed", each.committed);
      json_.Field("end", each.end);
      json_.Field("lag", each.lag);
      json_.Field("member", each.member_id);
      json_.Field("lagMs", each.time_lag ? std::optional(absl::ToInt64Milliseconds(*each.time_lag))
                                         : std::nullopt);
      json_.Field("commitTime", each.commit_time
                                    ? std::optional(absl::ToUnixMillis(*each.commit_time))
                                    : std::nullopt);
      const auto obstacle = FindObstacle(group, each, state_.transactions, state_.time);
      json_.Field("obstacle", obstacle ? TextOf(*obstacle) : "");
    });
    json_.Key("records");
    json_.Array([&] { WriteNextRecords(group); });
  }

  void WriteShareGroup(const ShareGroupDescription& group) {
    json_.Field("name", group.name);
    json_.Field("state", std::string_view(StateName(group)));
    json_.List("members", group.members, [&](const ShareMemberDescription& member) {
      json_.Field("id", member.member_id);
      json_.Field("client", member.client_id);
    });
    json_.List("partitions", group.partitions, [&](const SharePartitionDescription& each) {
      json_.Field("topic", each.partition.topic);
      json_.Field("id", each.partition.partition);
      json_.Field("start", each.start_offset);
      json_.Field("lag", each.lag);
      json_.Field("lagMs", each.time_lag ? std::optional(absl::ToInt64Milliseconds(*each.time_lag))
                                         : std::nullopt);
      json_.Field("inFlight", each.in_flight);
      json_.Field("delayed", each.delayed);
      json_.Field("parked", each.parked);
      json_.Field("lost", each.lost);
    });
    std::vector<ShareRecordDescription> records;
    using enum ShareRecordState;
    for (const ShareRecordState state : {kParked, kInFlight, kDelayed}) {
      // Damage that this read finds shows in the engine's health.
      const auto found =
          engine_.admin().ListShareRecords(group.name, {.state = state}, kUnfinishedPerStateMax);
      if (found.ok()) records.insert(records.end(), found->begin(), found->end());
    }
    json_.List("unfinished", records, [&](const ShareRecordDescription& each) {
      json_.Field("partition", each.partition.ToString());
      json_.Field("offset", each.offset);
      json_.Field("state", std::string_view(StateName(each.state)));
      json_.Field("attempts", each.delivery_count);
      json_.Field("until",
                  each.until ? std::optional(absl::ToUnixMillis(*each.until)) : std::nullopt);
      json_.Field("error", records_per_topic_ > 0 ? each.error : "");
    });
  }

  // The record at which the group stands, in the partitions where it has waited longest.
  void WriteNextRecords(const GroupDescription& group) {
    if (records_per_topic_ == 0) return;
    std::vector<GroupPartition> lagging = group.partitions;
    std::erase_if(lagging, [](const GroupPartition& each) { return !each.end || each.lag == 0; });
    std::ranges::stable_sort(lagging, std::greater(), [&](const GroupPartition& each) {
      return std::pair(FindStuck(group, each.partition) != nullptr, each.time_lag);
    });
    lagging.resize(std::min(lagging.size(), kNextRecordsPerGroupMax));
    for (const GroupPartition& each : lagging) {
      if (records_bytes_ >= kRecordsBytesMax) break;
      // A member's commit can be a moment behind the record at which it has paused.
      const StuckRecord* const stuck = FindStuck(group, each.partition);
      const Offset start = stuck ? stuck->offset : each.committed.value_or(0);
      // Damage that this read finds shows in the engine's health.
      const std::optional<LatestRecords::Entry> next =
          ReadFirstRecord(consumer_, each.partition, {start, *each.end}).value_or(std::nullopt);
      if (!next) continue;
      json_.Object([&] {
        json_.Field("topic", each.partition.topic);
        WriteRecord(next->view);
      });
      records_bytes_ += json_.LastItemBytes();
    }
  }

  Engine& engine_;
  Consumer& consumer_;
  const size_t records_per_topic_;
  ClusterState state_;
  JsonWriter json_;
  size_t records_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::string> TakeSnapshot(Engine& engine, const Holder& holder,
                                         const std::string& directory, size_t records_per_topic) {
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer, engine.NewConsumer());
  return SnapshotWriter(engine, *consumer, records_per_topic).Write(holder, directory);
}

}  // namespace inlog::cli
