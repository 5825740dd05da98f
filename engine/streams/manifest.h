// What an application has recorded about itself, in the compacted topic "<id>-streams-topology".
//
// The record's value is text. Each line has fields that are separated by tabs, with C's escapes:
//
//   format       1
//   topology     the text of Topology::Describe
//   repartition  topic  used|retired  key-type  value-type  upstream
//   store        name  changelog  used|retired  named|numbered  rocksdb|memory  holds  key-type
//                value-type  upstream  and the repartition topics that its task reads
//   global       the same for a global table, with an empty changelog
//   clock        epoch  the inputs  an empty field  the sources
//
// Readers ignore other lines. A change that they cannot ignore needs a new format number.
//
// On Kafka a second record, with another key, notes that the application has committed offsets.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "inlog/cluster.h"
#include "streams/clocks.h"
#include "streams/plan.h"

namespace inlog::streams::internal {

inline constexpr std::string_view kManifestSuffix = "-streams-topology";

inline std::string ManifestTopicOf(std::string_view id) {
  return std::string(id).append(kManifestSuffix);
}

// All that gives a store's rows their meaning, as far as a topology shows it.
struct Fingerprint {
  std::string holds{};
  std::string key_type{};
  std::string value_type{};
  std::string upstream{};

  friend bool operator==(const Fingerprint&, const Fingerprint&) = default;
};

// Such as "held count, and now holds reduce". Empty if the two are equal.
std::string Difference(const Fingerprint& was, const Fingerprint& is);

struct Manifest {
  struct StoreEntry {
    std::string changelog{};
    // False for a store of an earlier topology. It stays listed for as long as its changelog
    // exists.
    bool in_use = true;
    bool numbered = false;
    Storage storage = Storage::kRocksDb;
    Fingerprint fingerprint{};
    std::vector<std::string> repartition_topics{};

    friend bool operator==(const StoreEntry&, const StoreEntry&) = default;
  };

  struct TopicEntry {
    bool in_use = true;
    // Without `holds`. It is empty if the record has none.
    Fingerprint fingerprint{};

    friend bool operator==(const TopicEntry&, const TopicEntry&) = default;
  };

  std::string topology{};
  std::map<std::string, StoreEntry> stores{};
  // One that is not in use stays listed, so that a reset finds its local stores.
  std::map<std::string, StoreEntry> global_tables{};
  std::map<std::string, TopicEntry> repartition_topics{};
  std::vector<InputClock> clocks{};

  friend bool operator==(const Manifest&, const Manifest&) = default;
};

// Leaves out the clocks.
Manifest ManifestOf(const Plan& plan);

// Unset if the application has none.
absl::StatusOr<std::optional<Manifest>> ReadManifest(Cluster& cluster, std::string_view id);
absl::Status WriteManifest(Cluster& cluster, std::string_view id, const Manifest& manifest);

// Whether that note exists. It outlasts the offsets, which Kafka deletes after a week without
// members.
absl::StatusOr<bool> HasCommitNote(Cluster& cluster, std::string_view id);
absl::Status WriteCommitNote(Cluster& cluster, std::string_view id);

// Both are unset if there is no such topic or group.
absl::StatusOr<std::optional<TopicDescription>> FindTopic(Admin& admin, std::string_view topic);
absl::StatusOr<std::optional<GroupDescription>> FindGroup(Admin& admin, std::string_view group);

}  // namespace inlog::streams::internal
