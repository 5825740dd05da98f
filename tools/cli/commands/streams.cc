#include "absl/strings/str_format.h"
#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/json_writer.h"
#include "cli/table.h"
#include "cli/target.h"
#include "cli/text.h"
#include "inlog/streams/admin.h"

namespace inlog::cli {
namespace {

using streams::ApplicationDescription;

constexpr char kStreamsDetails[] =
    R"(A reset deletes the application's group, its own topics and its state. The next start reads all
input again, and writes its output again.

Examples:
  inlog streams --dir data --list
  inlog streams --dir data --describe --application-id stats
  inlog streams --dir data --reset --application-id stats --execute)";

std::string StoreStateName(const streams::StoreDescription& store) {
  if (!store.changelog.empty() && store.partitions.empty()) return "changelog-deleted";
  return store.in_use ? "in-use" : "unused";
}

// Kafka does not tell sizes.
Table StoresOf(const ApplicationDescription& application, bool has_sizes) {
  Table table({"STORE", "STATE", "STORAGE", "CHANGELOG", "#PARTITIONS", "SIZE-BYTES", "KEY-TYPE",
               "VALUE-TYPE", "HOLDS", "UPSTREAM"});
  for (const streams::StoreDescription& store : application.stores) {
    int64_t bytes = 0;
    for (const PartitionDescription& each : store.partitions)
      bytes += static_cast<int64_t>(each.size_bytes);
    table.Add({store.name, StoreStateName(store),
               store.storage == streams::Storage::kMemory ? "memory" : "rocksdb",
               UnknownIfEmpty(store.changelog), std::ssize(store.partitions),
               has_sizes ? Cell(bytes) : Cell(), store.key_type, store.value_type, store.holds,
               store.upstream});
  }
  return table;
}

Table InputsOf(const ApplicationDescription& application) {
  Table table({"TOPIC", "PARTITION", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG", "STREAM-TIME",
               "CONSUMER-ID"});
  for (const auto& [each, time_ms] : application.inputs) {
    table.Add({each.partition.topic, each.partition.partition, OrUnknown(each.committed),
               OrUnknown(each.end), OrUnknown(each.lag),
               time_ms ? Cell(absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ",
                                               absl::FromUnixMillis(*time_ms), absl::UTCTimeZone()))
                       : Cell(),
               UnknownIfEmpty(each.member_id)});
  }
  return table;
}

Table MembersOf(const ApplicationDescription& application) {
  Table table({"CONSUMER-ID", "CLIENT-ID", "PRESENT", "ASSIGNMENT"});
  for (const MemberDescription& member : application.members) {
    table.Add({member.member_id, UnknownIfEmpty(member.client_id), member.present,
               NamesOf(member.assignment)});
  }
  return table;
}

class StreamsCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "streams",
        .summary = "List, describe or reset streams applications",
        .flags =
            {
                target_.directory_flag(),
                target_.servers_flag(),
                target_.config_flag(),
                {"--list", "", &list_, "Print the applications' ids"},
                {"--describe", "", &describe_, "Print the topology, stores, offsets and members"},
                {"--reset", "", &reset_, "Make an application that is not running start over"},
                {"--application-id", "ID", &id_, "The application"},
                {"--execute", "", &execute_, "Really reset; without it, only show what would go"},
                format_.flag(),
            },
        .details = kStreamsDetails,
    };
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(target_.Check());
    return FirstMistake({
        {CountGiven(list_, describe_, reset_) != 1,
         "give exactly one of --list, --describe and --reset"},
        {list_ && id_, "--list cannot go with --application-id"},
        {!list_ && !id_, "--describe and --reset need --application-id"},
        {execute_ && !reset_, "--execute needs --reset"},
    });
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Cluster* const cluster,
                           execute_ ? target_.Open(session) : target_.OpenForReading(session));
    if (session.holder().is_down()) PrintNote("inlog: warning: " + session.holder().trouble);
    if (list_) return List(*cluster);
    return describe_ ? Describe(*cluster) : Reset(*cluster);
  }

 private:
  absl::Status List(Cluster& cluster) const {
    INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> ids, streams::ListApplications(cluster));
    Table table({"APPLICATION-ID"});
    std::string text;
    for (const std::string& id : ids) {
      table.Add({id});
      text += OneLine(id) + "\n";
    }
    return table.PrintJsonOr(text, format_);
  }

  absl::Status Describe(Cluster& cluster) const {
    INLOG_ASSIGN_OR_RETURN(const ApplicationDescription application,
                           streams::DescribeApplication(cluster, *id_));
    const std::pair<const char*, Table> tables[] = {
        {"stores", StoresOf(application, !target_.is_kafka())},
        {"inputs", InputsOf(application)},
        {"members", MembersOf(application)}};
    if (format_.json()) {
      JsonWriter json;
      json.Object([&] {
        json.Field("application_id", application.id);
        json.Field("topology", application.topology);
        for (const auto& [name, table] : tables) table.WriteAsField(name, json);
      });
      return Print(json.Dump() + "\n");
    }
    if (application.members.empty())
      PrintNote(absl::StrFormat("Application '%s' has no active members.", application.id));
    INLOG_RETURN_IF_ERROR(Print(Printable(application.topology)));
    for (const auto& [name, table] : tables) {
      if (table.empty()) continue;
      INLOG_RETURN_IF_ERROR(Print("\n"));
      INLOG_RETURN_IF_ERROR(table.Print(format_));
    }
    return absl::OkStatus();
  }

  absl::Status Reset(Cluster& cluster) const {
    INLOG_ASSIGN_OR_RETURN(const streams::ResetResult result,
                           streams::ResetApplication(cluster, *id_, {.dry_run = !execute_}));
    Table table({"KIND", "NAME", "ACTION"});
    if (result.group) table.Add({"group", *id_, "delete"});
    for (const std::string& topic : result.topics) table.Add({"topic", topic, "delete"});
    // On Kafka the stores are on the instances' machines.
    if (!target_.is_kafka()) {
      for (const std::string& store : result.local_stores) table.Add({"store", store, "empty"});
    }
    if (!execute_) PrintNote("Nothing was changed. Add --execute to reset the application.");
    return table.Print(format_);
  }

  Target target_;
  bool list_ = false;
  bool describe_ = false;
  bool reset_ = false;
  bool execute_ = false;
  std::optional<std::string> id_;
  Format format_;
};

}  // namespace

std::unique_ptr<Command> NewStreamsCommand() { return std::make_unique<StreamsCommand>(); }

}  // namespace inlog::cli
