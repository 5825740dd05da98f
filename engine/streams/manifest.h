// What an application has recorded about itself, in the compacted topic "<id>-streams-topology".
//
// The record's value is text. Each line has fields that are separated by tabs, with C's escapes:
//
//   format       1
//   topology     the text of Topology::Describe
//   repartition  topic  used|retired
//   store        name  changelog  used|retired  named|numbered  rocksdb|memory  holds  key-type
//                value-type  upstream  and the repartition topics that its task reads
//
// Readers ignore other lines. A change that they cannot ignore needs a new format number.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "inlog/cluster.h"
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

  std::string topology{};
  std::map<std::string, StoreEntry> stores{};
  // Whether each is in use.
  std::map<std::string, bool> repartition_topics{};

  friend bool operator==(const Manifest&, const Manifest&) = default;
};

Manifest ManifestOf(const Plan& plan);

// Unset if the application has none.
absl::StatusOr<std::optional<Manifest>> ReadManifest(Cluster& cluster, std::string_view id);
absl::Status WriteManifest(Cluster& cluster, std::string_view id, const Manifest& manifest);

// Both are unset if there is no such topic or group.
absl::StatusOr<std::optional<TopicDescription>> FindTopic(Admin& admin, std::string_view topic);
absl::StatusOr<std::optional<GroupDescription>> FindGroup(Admin& admin, std::string_view group);

}  // namespace inlog::streams::internal
