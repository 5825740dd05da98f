#include "streams/manifest.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace inlog::streams::internal {
namespace {

constexpr std::string_view kManifestKey = "inlog.streams.topology";
constexpr std::string_view kCommitNoteKey = "inlog.streams.committed";
constexpr char kManifestFormat[] = "1";

using Fields = std::vector<std::string>;

std::string ManifestText(const Manifest& manifest) {
  std::string text;
  const auto add = [&](const Fields& fields) {
    for (const std::string& field : fields) text += absl::CEscape(field) + "\t";
    text.back() = '\n';
  };
  const auto use = [](bool in_use) { return in_use ? "used" : "retired"; };
  add({"format", kManifestFormat});
  add({"topology", manifest.topology});
  for (const auto& [name, topic] : manifest.repartition_topics) {
    const Fingerprint& records = topic.fingerprint;
    add({"repartition", name, use(topic.in_use), records.key_type, records.value_type,
         records.upstream});
  }
  const auto add_store = [&](const char* kind, const std::string& name,
                             const Manifest::StoreEntry& store) {
    const auto& [holds, key_type, value_type, upstream] = store.fingerprint;
    Fields fields = {kind,
                     name,
                     store.changelog,
                     use(store.in_use),
                     store.numbered ? "numbered" : "named",
                     store.storage == Storage::kMemory ? "memory" : "rocksdb",
                     holds,
                     key_type,
                     value_type,
                     upstream};
    fields.insert(fields.end(), store.repartition_topics.begin(), store.repartition_topics.end());
    add(fields);
  };
  for (const auto& [name, store] : manifest.stores) add_store("store", name, store);
  for (const auto& [name, store] : manifest.global_tables) add_store("global", name, store);
  for (const InputClock& clock : manifest.clocks) {
    Fields fields = {"clock", std::to_string(clock.epoch)};
    fields.insert(fields.end(), clock.inputs.begin(), clock.inputs.end());
    fields.emplace_back();
    fields.insert(fields.end(), clock.sources.begin(), clock.sources.end());
    add(fields);
  }
  return text;
}

// Returns false if the line is damaged.
bool ParseManifestLine(absl::string_view line, Manifest& manifest) {
  constexpr ptrdiff_t kStoreFields = 10;
  Fields fields;
  for (const absl::string_view field : absl::StrSplit(line, '\t')) {
    if (!absl::CUnescape(field, &fields.emplace_back())) return false;
  }
  if (fields[0] == "topology") {
    if (fields.size() < 2) return false;
    manifest.topology = fields[1];
  } else if (fields[0] == "repartition") {
    if (fields.size() < 3) return false;
    fields.resize(6);
    manifest.repartition_topics[fields[1]] = {fields[2] == "used",
                                              {"", fields[3], fields[4], fields[5]}};
  } else if (fields[0] == "clock") {
    const auto gap = std::ranges::find(fields, "");
    int64_t epoch = 0;
    if (gap == fields.end() || !absl::SimpleAtoi(fields[1], &epoch) || epoch < 0 ||
        epoch > kMillisMax)
      return false;
    manifest.clocks.push_back({epoch, {fields.begin() + 2, gap}, {gap + 1, fields.end()}});
  } else if (fields[0] == "store" || fields[0] == "global") {
    if (std::ssize(fields) < kStoreFields) return false;
    auto& stores = fields[0] == "store" ? manifest.stores : manifest.global_tables;
    stores[fields[1]] = {fields[2],
                         fields[3] == "used",
                         fields[4] == "numbered",
                         fields[5] == "memory" ? Storage::kMemory : Storage::kRocksDb,
                         {fields[6], fields[7], fields[8], fields[9]},
                         {fields.begin() + kStoreFields, fields.end()}};
  }
  return true;
}

absl::StatusOr<Manifest> ParseManifest(const std::string& topic, const std::string& text) {
  if (!text.starts_with(Formatted("format\t%s\n", kManifestFormat))) {
    return Error(Reason::kUnsupportedFormat,
                 "the record in the topic %s has an unknown format; use the release of inlog that "
                 "wrote it, or a later one",
                 Quote(topic));
  }
  Manifest manifest;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (ParseManifestLine(line, manifest)) continue;
    return Error(Reason::kUndecodable,
                 "the record in the topic %s is damaged; delete that topic, and start the "
                 "application with the topology that it had last",
                 Quote(topic));
  }
  return manifest;
}

template <typename T>
absl::StatusOr<std::optional<T>> UnsetIf(Reason unknown, absl::StatusOr<T> found) {
  if (found.ok()) return std::optional<T>(*std::move(found));
  if (ReasonOf(found.status()) != unknown) return found.status();
  return std::optional<T>();
}

absl::StatusOr<std::optional<std::string>> ReadLastValue(Cluster& cluster, const std::string& topic,
                                                         std::string_view key) {
  std::optional<std::string> last;
  INLOG_ASSIGN_OR_RETURN(const auto found, FindTopic(cluster.admin(), topic));
  if (!found) return last;
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer, cluster.NewConsumer());
  INLOG_ASSIGN_OR_RETURN(
      const Records records,
      consumer->Read({topic, 0}, {found->partitions.at(0).offsets.start, INT64_MAX}));
  for (const RecordView& record : records) {
    if (record.key == key) last = record.value;
  }
  return last;
}

absl::Status WriteValue(Cluster& cluster, const std::string& topic, std::string_view key,
                        std::string_view value) {
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Producer> producer, cluster.NewProducer());
  return producer->Append({topic, 0, key, value}).status();
}

}  // namespace

absl::StatusOr<std::optional<TopicDescription>> FindTopic(Admin& admin, std::string_view topic) {
  return UnsetIf(Reason::kUnknownTopic, admin.DescribeTopic(topic));
}

absl::StatusOr<std::optional<GroupDescription>> FindGroup(Admin& admin, std::string_view group) {
  return UnsetIf(Reason::kUnknownGroup, admin.DescribeGroup(group));
}

absl::StatusOr<std::optional<Manifest>> ReadManifest(Cluster& cluster, std::string_view id) {
  const std::string topic = ManifestTopicOf(id);
  INLOG_ASSIGN_OR_RETURN(const auto text, ReadLastValue(cluster, topic, kManifestKey));
  std::optional<Manifest> manifest;
  if (text) {
    INLOG_ASSIGN_OR_RETURN(manifest, ParseManifest(topic, *text));
  }
  return manifest;
}

absl::Status WriteManifest(Cluster& cluster, std::string_view id, const Manifest& manifest) {
  return WriteValue(cluster, ManifestTopicOf(id), kManifestKey, ManifestText(manifest));
}

absl::StatusOr<bool> HasCommitNote(Cluster& cluster, std::string_view id) {
  INLOG_ASSIGN_OR_RETURN(const auto note,
                         ReadLastValue(cluster, ManifestTopicOf(id), kCommitNoteKey));
  return note.has_value();
}

absl::Status WriteCommitNote(Cluster& cluster, std::string_view id) {
  return WriteValue(cluster, ManifestTopicOf(id), kCommitNoteKey, "");
}

}  // namespace inlog::streams::internal
