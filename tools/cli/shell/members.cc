#include "cli/shell/members.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "cli/cluster_view.h"
#include "cli/console.h"
#include "cli/download.h"

namespace inlog::cli {
namespace {

// Pause fails only for a partition that is no longer held, so errors are ignored.
void PauseAll(Consumer& consumer, const std::vector<TopicPartition>& partitions) {
  for (const TopicPartition& partition : partitions) consumer.Pause(partition).IgnoreError();
}

}  // namespace

absl::Status Members::Start(const ConsumerOptions& options,
                            const std::vector<std::string>& topics) {
  const std::string name = options.client_id;
  if (members_.contains(name)) return Invalid("there is a consumer named %s already", name);
  for (const std::string& topic : topics) {
    INLOG_RETURN_IF_ERROR(cluster_.admin().DescribeTopic(topic).status());
  }
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<Consumer> consumer, cluster_.NewConsumer(options));
  Member& member = members_[name] = {options.group, topics, std::move(consumer)};
  const auto on_assigned = [&member](const std::vector<TopicPartition>& partitions) {
    if (!member.polling) PauseAll(*member.consumer, partitions);
  };
  absl::Status subscribed = member.consumer->Subscribe(topics, {.on_assigned = on_assigned});
  if (!subscribed.ok()) members_.erase(name);
  return subscribed;
}

absl::Status Members::Stop(const std::string& name) {
  INLOG_ASSIGN_OR_RETURN(Member* const member, Find(name));
  absl::Status closed = member->consumer->Close();
  members_.erase(name);
  return closed;
}

absl::Status Members::Poll(const std::string& name, RecordPrinter& printer,
                           std::optional<int64_t> records_max, bool commits) {
  INLOG_ASSIGN_OR_RETURN(Member* const member, Find(name));
  Consumer& consumer = *member->consumer;
  for (const std::string& topic : member->topics) {
    if (const auto found = cluster_.admin().DescribeTopic(topic); found.ok()) {
      printer.AddTopic(*found);
    }
  }
  Download::Options options = {.commits = commits, .idle_max = absl::ZeroDuration()};
  if (records_max) options.records_max = *records_max;

  member->polling = true;
  for (const TopicPartition& each : consumer.assignment()) consumer.Resume(each).IgnoreError();
  absl::Status status = Download(consumer, cluster_.runtime(), printer, warnings_, options).Run();
  member->polling = false;
  PauseAll(consumer, consumer.assignment());
  return status;
}

absl::Status Members::List(const Format& format) const {
  Table table({"CONSUMER", "GROUP", "TOPICS", "ASSIGNMENT"});
  for (const auto& [name, member] : members_) {
    table.Add({name, member.group, member.topics, NamesOf(member.consumer->assignment())});
  }
  return table.Print(format);
}

void Members::Rebalance() {
  // A partition moves in two polls: one by its old owner, and then one by its new owner.
  for (bool changed = true; std::exchange(changed, false);) {
    for (const auto& [name, member] : members_) {
      const std::vector<TopicPartition> before = member.consumer->assignment();
      const absl::Status polled = member.consumer->Poll(absl::ZeroDuration()).status();
      if (!polled.ok()) warnings_.PrintError(polled);
      changed |= member.consumer->assignment() != before;
    }
  }
  for (auto& [name, member] : members_) {
    const std::vector<TopicPartition> held = member.consumer->assignment();
    if (std::exchange(member.announced, held) == held) continue;
    PrintNote(name + " holds " + (held.empty() ? "nothing" : absl::StrJoin(NamesOf(held), ", ")));
  }
}

absl::StatusOr<Members::Member*> Members::Find(const std::string& name) {
  const auto found = members_.find(name);
  if (found == members_.end()) return Invalid("there is no consumer named %s", name);
  return &found->second;
}

}  // namespace inlog::cli
