#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/properties.h"
#include "cli/table.h"
#include "cli/target.h"

namespace inlog::cli {
namespace {

constexpr char kConfigsDetails[] = R"(Examples:
  inlog configs --dir data --topic orders --describe --all
  inlog configs --dir data --topic orders --alter \
      --add-config 'retention.ms=86400000,cleanup.policy=[compact,delete]')";

// Splits at commas. Square brackets keep a value's own commas, and are dropped.
absl::StatusOr<std::vector<std::string>> SplitLists(const std::vector<std::string>& lists) {
  std::vector<std::string> items;
  for (const std::string& list : lists) {
    bool bracketed = false;
    items.emplace_back();
    for (const char character : list) {
      if (character == (bracketed ? ']' : '[')) {
        bracketed = !bracketed;
      } else if (character == ',' && !bracketed) {
        items.emplace_back();
      } else {
        items.back() += character;
      }
    }
    if (bracketed) return Invalid("'%s' lacks a ']'", list);
  }
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

class ConfigsCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "configs",
        .summary = "Show or change topics' settings",
        .flags =
            {
                target_.directory_flag(),
                target_.servers_flag(),
                target_.config_flag(),
                {"--describe", "", &describe_, "Print the settings that were set"},
                {"--all", "", &all_, "... and the defaults"},
                {"--alter", "", &alter_, "Change a topic's settings, all or none"},
                {"--topic,--entity-name", "NAME", &topic_, "The topic; --describe defaults to all"},
                {.name = "--entity-type",
                 .value_name = "topics",
                 .target = &entity_type_,
                 .help = "Only topics have settings",
                 .choices = {"topics"}},
                {"--add-config", "NAME=VALUE,...", &added_, "Settings to set"},
                {"--delete-config", "NAME,...", &deleted_, "Settings to return to their defaults"},
                format_.flag(),
            },
        .details = kConfigsDetails,
    };
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(target_.Check());
    const bool changes = !added_.empty() || !deleted_.empty();
    INLOG_RETURN_IF_ERROR(FirstMistake({
        {describe_ == alter_, "give exactly one of --describe and --alter"},
        {alter_ && !topic_, "--alter needs --topic"},
        {alter_ && !changes, "--alter needs --add-config or --delete-config"},
        {changes && !alter_, "--add-config and --delete-config need --alter"},
        {(all_ || format_.json()) && !describe_, "--all and --format json need --describe"},
    }));
    INLOG_ASSIGN_OR_RETURN(added_, SplitLists(added_));
    INLOG_ASSIGN_OR_RETURN(deleted_, SplitLists(deleted_));
    INLOG_ASSIGN_OR_RETURN(settings_, ParsePairs(added_));
    return absl::OkStatus();
  }

  absl::Status Run(Session& session) override {
    if (describe_) {
      INLOG_ASSIGN_OR_RETURN(Cluster* const cluster, target_.OpenForReading(session));
      return Describe(cluster->admin());
    }
    INLOG_ASSIGN_OR_RETURN(Cluster* const cluster, target_.Open(session));
    INLOG_RETURN_IF_ERROR(cluster->admin().AlterTopic(*topic_, settings_, deleted_));
    if (settings_.contains("key.index")) INLOG_RETURN_IF_ERROR(AwaitKeyIndex(*cluster, *topic_));
    return Print(absl::StrFormat("Completed updating config for topic %s.\n", *topic_));
  }

 private:
  absl::Status Describe(Admin& admin) const {
    INLOG_ASSIGN_OR_RETURN(const auto topics, DescribeTopics(admin, topic_));
    Table table({"TOPIC", "NAME", "VALUE", "DEFAULT"});
    std::string text;
    for (const TopicDescription& topic : topics) {
      absl::StrAppendFormat(&text, "%s configs for topic %s are:\n", all_ ? "All" : "Dynamic",
                            topic.name);
      for (const auto& [name, value] : all_ ? topic.effective_settings : topic.settings) {
        const bool is_default = !topic.settings.contains(name);
        table.Add({topic.name, name, value, is_default});
        absl::StrAppendFormat(&text, "  %1$s=%2$s sensitive=false synonyms={%3$s:%1$s=%2$s}\n",
                              name, value, is_default ? "DEFAULT_CONFIG" : "DYNAMIC_TOPIC_CONFIG");
      }
    }
    return table.PrintJsonOr(text, format_);
  }

  Target target_;
  bool describe_ = false;
  bool all_ = false;
  bool alter_ = false;
  std::optional<std::string> topic_;
  std::optional<std::string> entity_type_;
  std::vector<std::string> added_;
  std::vector<std::string> deleted_;
  Format format_;

  Settings settings_;
};

}  // namespace

std::unique_ptr<Command> NewConfigsCommand() { return std::make_unique<ConfigsCommand>(); }

}  // namespace inlog::cli
