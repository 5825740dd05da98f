#include "cli/connect/connector_file.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cli/errors.h"
#include "cli/properties.h"
#include "inlog/connect/file.h"
#include "inlog/connect/sqlite.h"
#include "inlog/units.h"

namespace inlog::cli {
namespace {

using SettingTargets = std::map<std::string, text::PropertyTarget>;

std::vector<std::string> SplitList(const std::string& list) {
  std::vector<std::string> items = absl::StrSplit(list, ',', absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

absl::Duration MillisecondsOr(const std::optional<int64_t>& ms, absl::Duration otherwise) {
  return ms ? absl::Milliseconds(*ms) : otherwise;
}

int32_t Narrowed(int64_t number) {
  return static_cast<int32_t>(std::min<int64_t>(number, INT32_MAX));
}

// Each Read method names the settings of one part, and passes them on to a more general one. The
// last of these stores all values, so that an unknown setting is reported along with all the known
// ones.
class ConnectorReader {
 public:
  ConnectorReader(std::map<std::string, std::string> settings, bool once)
      : settings_(std::move(settings)), once_(once) {}

  absl::StatusOr<ConnectorFile> Read() {
    if (!settings_.contains("connector.class")) {
      return Invalid(
          "the setting 'connector.class' is required%s",
          settings_.contains("bootstrap.servers") ? "; a worker's file is not needed" : "");
    }
    const std::string& given = settings_["connector.class"];
    const absl::string_view name =
        absl::StripSuffix(absl::StripPrefix(given, "org.apache.kafka.connect.file."), "Connector");
    absl::Status read = Invalid(
        "unknown connector.class '%s'; there are FileStreamSource, FileStreamSink, SqliteSource "
        "and SqliteSink",
        given);
    if (absl::EqualsIgnoreCase(name, "FileStreamSource")) read = ReadFileSource();
    if (absl::EqualsIgnoreCase(name, "FileStreamSink")) read = ReadFileSink();
    if (absl::EqualsIgnoreCase(name, "SqliteSource")) read = ReadSqliteSource();
    if (absl::EqualsIgnoreCase(name, "SqliteSink")) read = ReadSqliteSink();
    INLOG_RETURN_IF_ERROR(read);
    return std::move(file_);
  }

 private:
  absl::Status ReadFileSource() {
    connect::FileSourceOptions options;
    std::optional<int64_t> wait_ms;
    SettingTargets targets = {{"file", &options.file},
                              {"last.line.wait.ms", Amount{&wait_ms, ParseMilliseconds}},
                              {"key.column", &options.key_column},
                              {"value.column", &options.value_column},
                              {"timestamp.column", &options.timestamp_column},
                              {"timestamp.unit", &options.timestamp_unit}};
    INLOG_RETURN_IF_ERROR(AddFormat(
        options.lines, targets,
        {"parse.key", "parse.headers", "ignore.error", "key.separator", "headers.delimiter",
         "headers.separator", "headers.key.separator", "null.marker"}));
    INLOG_RETURN_IF_ERROR(ReadSource(std::move(targets), options.topic));
    options.last_line_wait =
        MillisecondsOr(wait_ms, once_ ? absl::ZeroDuration() : options.last_line_wait);
    INLOG_ASSIGN_OR_RETURN(file_.source, connect::NewFileSource(std::move(options)));
    return absl::OkStatus();
  }

  absl::Status ReadFileSink() {
    connect::FileSinkOptions options;
    std::optional<int64_t> roll_bytes;
    std::optional<int64_t> roll_ms;
    SettingTargets targets = {{"file", &options.file},
                              {"roll.bytes", Amount{&roll_bytes, ParseBytes}},
                              {"roll.ms", Amount{&roll_ms, ParseMilliseconds}},
                              {"columns", &options.columns},
                              {"key.deserializer", &options.key_deserializer},
                              {"value.deserializer", &options.value_deserializer}};
    INLOG_RETURN_IF_ERROR(
        AddFormat(options.lines, targets,
                  {"print.timestamp", "print.partition", "print.offset", "print.epoch",
                   "print.headers", "print.key", "print.value", "key.separator", "line.separator",
                   "headers.separator", "null.literal", "headers.deserializer"}));
    INLOG_RETURN_IF_ERROR(ReadSink(std::move(targets)));
    if (roll_bytes) options.roll_bytes = static_cast<uint64_t>(std::max<int64_t>(*roll_bytes, 0));
    options.roll_interval = MillisecondsOr(roll_ms, options.roll_interval);
    INLOG_ASSIGN_OR_RETURN(file_.sink, connect::NewFileSink(std::move(options)));
    return absl::OkStatus();
  }

  absl::Status ReadSqliteSource() {
    connect::SqliteSourceOptions options;
    INLOG_RETURN_IF_ERROR(ReadSource({{"database", &options.database},
                                      {"table", &options.table},
                                      {"rising.column", &options.rising_column},
                                      {"key.column", &options.key_column},
                                      {"value.column", &options.value_column},
                                      {"append.only", &options.append_only}},
                                     options.topic));
    INLOG_ASSIGN_OR_RETURN(file_.source, connect::NewSqliteSource(std::move(options)));
    return absl::OkStatus();
  }

  absl::Status ReadSqliteSink() {
    connect::SqliteSinkOptions options;
    std::string mode = "insert";
    std::string key_columns;
    std::string fields;
    INLOG_RETURN_IF_ERROR(ReadSink({{"database", &options.database},
                                    {"table", &options.table},
                                    {"insert.mode", &mode},
                                    {"key.columns", &key_columns},
                                    {"fields", &fields}}));
    if (mode != "insert" && mode != "upsert")
      return Invalid("insert.mode is insert or upsert, not '%s'", mode);
    options.upsert = mode == "upsert";
    options.key_columns = SplitList(key_columns);
    options.fields = SplitList(fields);
    INLOG_ASSIGN_OR_RETURN(file_.sink, connect::NewSqliteSink(std::move(options)));
    return absl::OkStatus();
  }

  // `properties` are those of `produce` or `consume`. A properties file spells a tab as \t.
  absl::Status AddFormat(connect::FileFormat& format, SettingTargets& targets,
                         std::initializer_list<const char*> properties) {
    targets.insert({{"format", &format.format},
                    {"encoding", &format.encoding},
                    {"separator", &format.separator}});
    if (settings_.contains("separator") && settings_["separator"] == "\\t")
      settings_["separator"] = "tab";
    for (const std::string name : properties) {
      targets.emplace(name, &unused_);
      const auto found = settings_.find(name);
      if (found == settings_.end()) continue;
      std::string value;
      if (!absl::CUnescape(found->second, &value))
        return Invalid("%s has an unknown escape; write a backslash as \\\\", name);
      format.properties.push_back(name + "=" + value);
    }
    return absl::OkStatus();
  }

  absl::Status ReadSource(SettingTargets targets, std::string& topic) {
    connect::SourceOptions& options = file_.source_options;
    std::optional<int64_t> poll_ms;
    std::optional<int64_t> partitions;
    std::optional<int64_t> replicas;
    std::optional<int64_t> batch_size;  // Unused: transactions are cut by time.
    targets.insert({{"topic", &topic},
                    {"batch.size", &batch_size},
                    {"poll.interval.ms", Amount{&poll_ms, ParseMilliseconds}},
                    {"topic.creation.default.partitions", &partitions},
                    {"topic.creation.default.replication.factor", &replicas}});
    INLOG_RETURN_IF_ERROR(ReadCommon(std::move(targets), options.retry, options.dead_letter_topic));
    options.name = file_.name;
    options.poll_interval = MillisecondsOr(poll_ms, options.poll_interval);
    if (poll_ms == 0) return Invalid("poll.interval.ms must be at least 1");
    if (topic.empty()) return absl::OkStatus();
    if (topic == options.dead_letter_topic)
      return Invalid("errors.deadletterqueue.topic.name must be another topic than 'topic'");
    file_.topic = {.name = topic,
                   .partitions = Narrowed(partitions.value_or(1)),
                   .replication_factor = Narrowed(replicas.value_or(-1))};
    return ValidateTopicSpec(*file_.topic);
  }

  absl::Status ReadSink(SettingTargets targets) {
    connect::SinkOptions& options = file_.sink_options;
    std::string topics;
    std::optional<int64_t> batch_size;
    targets.insert({{"topics", &topics},
                    {"topics.regex", &options.topic_pattern},
                    {"batch.size", &batch_size}});
    INLOG_RETURN_IF_ERROR(ReadCommon(std::move(targets), options.retry, options.dead_letter_topic));
    options.name = file_.name;
    options.topics = SplitList(topics);
    if (options.topics.empty() == options.topic_pattern.empty())
      return Invalid("a sink needs exactly one of the settings 'topics' and 'topics.regex'");
    if (batch_size == 0) return Invalid("batch.size must be at least 1");
    if (batch_size) options.max_batch_records = static_cast<size_t>(*batch_size);
    return absl::OkStatus();
  }

  absl::Status ReadCommon(SettingTargets targets, RetryPolicy& retry,
                          std::string& dead_letter_topic) {
    std::optional<int64_t> tasks;  // Unused: it is only a limit, and a connector has one task.
    std::optional<int64_t> attempts;
    std::optional<int64_t> delay_ms;
    std::optional<std::string> tolerance;
    targets.insert({{"name", &file_.name},
                    {"connector.class", &unused_},
                    {"tasks.max", &tasks},
                    {"key.converter", &unused_},
                    {"value.converter", &unused_},
                    {"errors.tolerance", &tolerance},
                    {"errors.deadletterqueue.topic.name", &dead_letter_topic},
                    {"errors.retry.attempts", &attempts},
                    {"errors.retry.delay.max.ms", Amount{&delay_ms, ParseMilliseconds}}});
    INLOG_RETURN_IF_ERROR(SetProperties(settings_, targets));
    if (file_.name.empty()) return Invalid("the setting 'name' is required");
    for (const char* converter : {"key.converter", "value.converter"}) {
      const auto found = settings_.find(converter);
      if (found != settings_.end() && !found->second.ends_with("StringConverter") &&
          !found->second.ends_with("ByteArrayConverter"))
        return Invalid(
            "%s can only be StringConverter or ByteArrayConverter, because keys and values are "
            "stored as they are",
            converter);
    }
    if (tolerance && tolerance != (dead_letter_topic.empty() ? "none" : "all"))
      return Invalid(
          "errors.tolerance is 'all' with errors.deadletterqueue.topic.name, and 'none' without "
          "it, so that no record is dropped");
    if (attempts == 0 || delay_ms.value_or(1) <= 0)
      return Invalid("errors.retry.attempts and errors.retry.delay.max.ms must be at least 1");
    retry.max_attempts = Narrowed(attempts.value_or(retry.max_attempts));
    retry.max_backoff = MillisecondsOr(delay_ms, retry.max_backoff);
    return absl::OkStatus();
  }

  std::map<std::string, std::string> settings_;
  const bool once_;
  ConnectorFile file_;
  // The target of the settings that are taken from `settings_` directly.
  std::string unused_;
};

}  // namespace

absl::StatusOr<ConnectorFile> ReadConnectorFile(const std::string& path, bool once) {
  INLOG_ASSIGN_OR_RETURN(auto settings, ReadPropertiesFile(path));
  absl::StatusOr<ConnectorFile> file = ConnectorReader(std::move(settings), once).Read();
  if (!file.ok()) return Invalid("%s: %s", path, file.status().message());
  return file;
}

}  // namespace inlog::cli
