// What recovery cuts is erased from the log, and stays in the file that its event names.
#include "base/errors.h"
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

class CutTails final : public Feature {
 public:
  using Feature::Feature;

  absl::Status Recover() override {
    // With more brokers, replicas go on copying, and move away with their files.
    if (run().brokers() > 1) return absl::OkStatus();
    for (const auto& [path, bytes] : kept_) {
      run().Require(sim().disk().Read(path).value_or("") == bytes, "%s was not kept", path);
    }
    for (const TopicPartition& partition : logs().partitions()) {
      const std::string directory = "broker-1/" + partition.ToString();
      NoteKept(directory);
      uint64_t stored = 0;
      for (const std::string& path : sim().disk().Files(directory, ".log")) {
        stored += sim().disk().Read(path).value().size();
      }
      INLOG_ASSIGN_OR_RETURN(const TopicDescription topic,
                             sim().engine().admin().DescribeTopic(partition.topic));
      const uint64_t served =
          topic.partitions.at(static_cast<size_t>(partition.partition)).size_bytes;
      run().Require(stored == served, "after recovery %s has %d bytes in files of %d",
                    partition.ToString(), served, stored);
    }
    return absl::OkStatus();
  }

 private:
  void NoteKept(const std::string& directory) {
    for (const Event& event : sim().engine().RecentEvents()) {
      if (event.kind != Event::Kind::kTailCut) continue;
      for (const std::string& path : sim().disk().Files(directory, ".cut")) {
        if (!event.message.ends_with(path)) continue;
        run().RarePath("cut tail kept");
        kept_[path] = sim().disk().Read(path).value();
      }
    }
  }

  std::map<std::string, std::string> kept_;
};

}  // namespace

std::unique_ptr<Feature> NewCutTails(Run& run) { return std::make_unique<CutTails>(run); }

}  // namespace inlog::scenario
