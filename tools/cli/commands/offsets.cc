#include <algorithm>
#include <limits>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/properties.h"
#include "cli/table.h"
#include "cli/target.h"
#include "cli/times.h"

namespace inlog::cli {
namespace {

constexpr char kOffsetsDetails[] =
    R"(Prints TOPIC:PARTITION:OFFSET, and no line where no record matches the time.

Examples:
  inlog offsets --dir data --topic orders
  inlog offsets --dir data --topic-partitions orders:0-2,refunds --time 2025-01-31T09:30)";

constexpr int32_t kNoEnd = std::numeric_limits<int32_t>::max();

// The partitions from `first` up to, but not including, `end`, of one topic or of all.
struct Selection {
  std::optional<std::string> topic{};
  int32_t first = 0;
  int32_t end = kNoEnd;
};

// "t", "t:1", "t:1-3", "t:1-", "t:-3" or ":1".
absl::StatusOr<Selection> ParseSelection(absl::string_view text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits(':', 1));
  const auto& [topic, range] = parts;
  const std::pair<std::string, std::string> ends = absl::StrSplit(range, absl::MaxSplits('-', 1));
  Selection selection;
  if (!topic.empty()) selection.topic = topic;
  if (text.empty() || (!ends.first.empty() && !absl::SimpleAtoi(ends.first, &selection.first)) ||
      (!ends.second.empty() && !absl::SimpleAtoi(ends.second, &selection.end)) ||
      selection.first >= selection.end) {
    return Invalid("--topic-partitions takes items like orders, orders:1 or orders:0-3, not '%s'",
                   text);
  }
  if (!range.empty() && range == ends.first) selection.end = selection.first + 1;
  return selection;
}

// The first record that has the greatest timestamp, by bisection on the time.
absl::StatusOr<std::optional<Offset>> OffsetOfMaxTimestamp(Consumer& consumer,
                                                           const TopicPartition& partition) {
  std::optional<Offset> best;
  int64_t reached = -1;
  for (int64_t step = int64_t{1} << 62; step > 0; step /= 2) {
    INLOG_ASSIGN_OR_RETURN(const std::optional<Offset> found,
                           consumer.OffsetForTime(partition, absl::FromUnixMillis(reached + step)));
    if (!found) continue;
    best = found;
    reached += step;
  }
  return best;
}

class OffsetsCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "offsets",
        .summary = "Print partitions' ends, starts, or offsets at a time",
        .flags =
            {
                target_.directory_flag(),
                target_.servers_flag(),
                target_.config_flag(),
                {"--topic", "NAME", &topic_, "The topic (default all)"},
                {"--partitions", "0,1", &partitions_, "Only these partitions"},
                {"--topic-partitions", "a:0,b:1-3", &topic_partitions_,
                 "Or a list of both; a range leaves out its end"},
                {"--time", "TIME", &time_text_,
                 "latest (default), earliest, max-timestamp, milliseconds or a date"},
                TimestampUnitFlag(unit_),
                format_.flag(),
            },
        .details = kOffsetsDetails,
    };
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(target_.Check());
    if (topic_partitions_ && (topic_ || partitions_)) {
      return Invalid("--topic-partitions takes the place of --topic and --partitions");
    }
    if (topic_partitions_) {
      for (const absl::string_view item : absl::StrSplit(*topic_partitions_, ',')) {
        INLOG_ASSIGN_OR_RETURN(selections_.emplace_back(), ParseSelection(item));
      }
    } else if (partitions_) {
      INLOG_ASSIGN_OR_RETURN(const auto numbers, ParseNumbers("--partitions", *partitions_));
      for (const int32_t number : numbers) {
        selections_.push_back({topic_, number, std::min(number, kNoEnd - 1) + 1});
      }
    } else {
      selections_.push_back({topic_});
    }
    return PrepareTime(time_text_.value_or("latest"));
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Cluster* const cluster, target_.OpenForReading(session));
    INLOG_ASSIGN_OR_RETURN(const std::set<TopicPartition> partitions, Select(cluster->admin()));
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer,
                           cluster->NewConsumer({.isolation = Isolation::kReadUncommitted}));
    Table table({"TOPIC", "PARTITION", "OFFSET"});
    std::string text;
    int64_t failures = 0;
    for (const TopicPartition& each : partitions) {
      const absl::StatusOr<std::optional<Offset>> offset = Find(*consumer, each);
      if (session.LostHolder(offset.status())) return offset.status();
      if (!offset.ok()) {
        session.warnings().PrintError(offset.status());
        ++failures;
      } else if (offset->has_value()) {
        table.Add({each.topic, each.partition, **offset});
        absl::StrAppendFormat(&text, "%s:%d:%d\n", each.topic, each.partition, **offset);
      }
    }
    INLOG_RETURN_IF_ERROR(table.PrintJsonOr(text, format_));
    if (failures == 0) return absl::OkStatus();
    return Invalid("%d of %d partitions gave no offset", failures, partitions.size());
  }

 private:
  enum class Query : uint8_t { kLatest, kEarliest, kMaxTimestamp, kTime };

  absl::Status PrepareTime(const std::string& text) {
    if (text == "latest" || text == "-1") {
      query_ = Query::kLatest;
    } else if (text == "earliest" || text == "-2") {
      query_ = Query::kEarliest;
    } else if (text == "max-timestamp" || text == "-3") {
      query_ = Query::kMaxTimestamp;
    } else {
      INLOG_ASSIGN_OR_RETURN(const int64_t time_ms, unit_.Parse(text));
      if (text.starts_with('-')) return Invalid("--time is negative only as -1, -2 or -3");
      time_ = absl::FromUnixMillis(time_ms);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::set<TopicPartition>> Select(Admin& admin) const {
    std::set<TopicPartition> partitions;
    for (const Selection& selection : selections_) {
      INLOG_ASSIGN_OR_RETURN(const auto topics, DescribeTopics(admin, selection.topic));
      for (const TopicDescription& topic : topics) {
        const auto count = static_cast<int32_t>(topic.partitions.size());
        if (selection.topic && selection.first >= count) {
          return Invalid("topic %s has no partition %d", topic.name, selection.first);
        }
        for (int32_t number = selection.first; number < std::min(selection.end, count); ++number) {
          partitions.insert({topic.name, number});
        }
      }
    }
    return partitions;
  }

  absl::StatusOr<std::optional<Offset>> Find(Consumer& consumer,
                                             const TopicPartition& partition) const {
    if (query_ == Query::kTime) return consumer.OffsetForTime(partition, time_);
    if (query_ == Query::kMaxTimestamp) return OffsetOfMaxTimestamp(consumer, partition);
    INLOG_ASSIGN_OR_RETURN(const OffsetRange range, consumer.Offsets(partition));
    return query_ == Query::kEarliest ? range.start : range.end;
  }

  Target target_;
  std::optional<std::string> topic_;
  std::optional<std::string> partitions_;
  std::optional<std::string> topic_partitions_;
  std::optional<std::string> time_text_;
  TimestampUnit unit_;
  Format format_;

  std::vector<Selection> selections_;
  Query query_ = Query::kTime;
  absl::Time time_;
};

}  // namespace

std::unique_ptr<Command> NewOffsetsCommand() { return std::make_unique<OffsetsCommand>(); }

}  // namespace inlog::cli
