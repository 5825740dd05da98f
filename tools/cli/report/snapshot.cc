#include "cli/report/snapshot.h"

#include "absl/strings/str_replace.h"
#include "cli/cluster_view.h"
#include "cli/errors.h"
#include "cli/interrupt.h"
#include "cli/json_writer.h"
#include "cli/progress.h"
#include "cli/report/latest_records.h"
#include "cli/text.h"

namespace inlog::cli {
namespace {

// These keep the page small whatever the log holds.
constexpr size_t kFieldBytesMax = size_t{16} << 10;
constexpr size_t kHeadersMax = 100;
constexpr size_t kRecordsBytesMax = size_t{64} << 20;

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

  absl::StatusOr<std::string> Write(const std::string& directory) {
    INLOG_ASSIGN_OR_RETURN(const auto topics, DescribeTopics(engine_.admin()));
    INLOG_ASSIGN_OR_RETURN(const auto groups, DescribeGroups(engine_.admin()));
    std::map<BrokerId, BrokerLoad> loads = LoadsOf(topics);
    json_.Object([&] {
      json_.Field("directory", directory);
      json_.Field("time", engine_.runtime().WallTimeMs());
      json_.Field("showsRecords", records_per_topic_ > 0);
      json_.List("brokers", engine_.DescribeBrokers(),
                 [&](const auto& broker) { WriteBroker(broker, loads[broker.id]); });
      ProgressBar progress("Reading topics", ProgressBar::Unit::kItems);
      json_.List("topics", topics, [&](const TopicDescription& topic) {
        progress.Update(static_cast<uint64_t>(&topic - topics.data()), topics.size());
        WriteTopic(topic);
      });
      json_.List("groups", groups, [&](const auto& group) { WriteGroup(group); });
      // Last, since reading records can find damage.
      json_.Field("problem", engine_.Health().ok() ? "" : std::string(engine_.Health().message()));
      json_.List("events", engine_.RecentEvents(),
                 [&](const Event& event) { json_.Field("message", event.message); });
    });
    return absl::StrReplaceAll(ForAbseil(json_.Dump()), {{"<", "\\u003c"}});
  }

 private:
  void WriteBroker(const BrokerDescription& broker, const BrokerLoad& load) {
    json_.Field("id", broker.id);
    json_.Field("directory", ShortPath(broker.directory));
    json_.Field("running", broker.status.ok());
    json_.Field("problem", std::string(broker.status.message()));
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
    });
  }

  Engine& engine_;
  Consumer& consumer_;
  const size_t records_per_topic_;
  JsonWriter json_;
  size_t records_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::string> TakeSnapshot(Engine& engine, const std::string& directory,
                                         size_t records_per_topic) {
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer, engine.NewConsumer());
  return SnapshotWriter(engine, *consumer, records_per_topic).Write(directory);
}

}  // namespace inlog::cli
