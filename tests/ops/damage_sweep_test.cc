// Damages each file of a real directory in each way, and checks what the engine, verify and repair
// make of it. A seed picks the positions, and a share of the cases.
#include "core/core.h"
#include "core/open.h"
#include "crash/workload.h"
#include "inlog/testing/gtest.h"
#include "support/directory_fixture.h"
#include "testing/rng.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
// By relative path.
using Files = std::map<std::string, std::string>;

// All that an engine says, as lines such as "t-0/5 -> value".
struct Answers {
  std::map<std::string, std::string> lines;
  // The first error that it gave.
  absl::Status error;
};

void ReadRecords(Consumer& consumer, const TopicPartition& name, OffsetRange left,
                 Answers& answers) {
  // One offset at a time, so that a damaged batch hides no other.
  for (; left.start < left.end; ++left.start) {
    const absl::StatusOr<Records> read = consumer.Read(name, {left.start, left.start + 1});
    answers.error.Update(read.status());
    if (!read.ok()) continue;
    for (const RecordView& record : *read) {
      // Only the compacted topic has keys. What counts there is the latest value of each.
      const std::string place(record.key.value_or(std::to_string(record.offset)));
      answers.lines[name.ToString() + "/" + place] = record.value.value_or("null");
    }
  }
}

// A replica that lost its end holds the high watermark back, until it has copied those records
// again.
void AwaitCatchingUp(Engine& engine) {
  const auto all_is_visible = [&] {
    for (const std::string& name : Must(engine.admin().ListTopics())) {
      for (const PartitionDescription& about :
           Must(engine.admin().DescribeTopic(name)).partitions) {
        const auto partition = Must(internal::CoreOf(engine).controller.cluster.catalog.Find(
            TopicPartition{name, about.partition}));
        const auto leader = partition->leader();
        if (leader.ok() && about.stable_offset < leader->contents->end_offset()) return false;
      }
    }
    return true;
  };
  EXPECT_TRUE(Eventually(all_is_visible));
}

Answers Ask(const std::string& directory) {
  Answers answers;
  const absl::StatusOr<std::unique_ptr<Engine>> opened =
      Engine::Open({.directory = directory, .create_if_missing = false});
  if (!opened.ok()) return {.error = opened.status()};
  Engine& engine = **opened;
  AwaitCatchingUp(engine);
  const auto consumer = Must(engine.NewConsumer({.group = "g"}));
  for (const std::string& name : Must(engine.admin().ListTopics())) {
    const TopicDescription topic = Must(engine.admin().DescribeTopic(name));
    for (const auto& [setting, value] : topic.settings)
      answers.lines[absl::StrFormat("metadata/%s/%s", name, setting)] = value;
    for (const PartitionDescription& about : topic.partitions) {
      const TopicPartition partition{name, about.partition};
      const absl::StatusOr<OffsetRange> offsets = consumer->Offsets(partition);
      answers.error.Update(offsets.status());
      ReadRecords(*consumer, partition, offsets.value_or(OffsetRange()), answers);
      if (const auto commit = consumer->Committed(partition).value_or(std::nullopt))
        answers.lines["metadata/commit/" + partition.ToString()] = std::to_string(commit->offset);
    }
  }
  const absl::StatusOr<std::unique_ptr<Store>> store = engine.runtime().OpenStore("s");
  const auto add_row = [&](std::string_view key, std::string_view value) {
    answers.lines[absl::StrFormat("s/%s", key)] = value;
    return true;
  };
  answers.error.Update(store.ok() ? (*store)->Scan("", add_row) : store.status());
  answers.error.Update(engine.Health());
  return answers;
}

bool VerifyCallsItSound(const std::string& directory) {
  const auto engine = Engine::Open({.directory = directory, .read_only = true});
  return engine.ok() && Must((*engine)->Verify()).findings.empty();
}

enum class Damage : uint8_t { kFlipBit, kCutShort, kZeroSector, kDelete, kOlderCopy };
constexpr std::array kDamageNames = {"flip a bit of", "cut short", "zero a sector of", "delete",
                                     "put back an older"};

class DamageSweep : public ::testing::TestWithParam<std::tuple<int32_t, bool>> {
 protected:
  // Three runs of an engine. The files of the earlier moments are the older copies.
  void SetUp() override {
    for (int run = 0; run < 3; ++run) {
      const auto engine = Must(Engine::Open(
          {.directory = directory_, .sync_interval = absl::Hours(1), .brokers = brokers_}));
      if (run == 0) CreateTopics(*engine);
      const auto store = Must(engine->runtime().OpenStore("s"));
      for (int round = 0; round < 2; ++round) {
        Write(*engine, *store, (2 * run) + round);
        if (run == 1) Clean(*engine, round);
        Must(engine->AwaitInSync(absl::Seconds(30)));
        moments_.push_back(Snapshot());
      }
      if (run < 2 || !killed_) {
        Must(engine->Close());
        moments_.push_back(Snapshot());
      }
    }
    Restore(moments_.back());
    const Answers answers = Ask(directory_);
    Must(answers.error);
    right_ = answers.lines;
  }

  void CreateTopics(Engine& engine) const {
    const auto create = [&](const char* name, int32_t partitions, Settings settings) {
      settings.insert({{"segment.bytes", "1500"}, {"index.interval.bytes", "300"}});
      Must(engine.admin().CreateTopic({name, partitions, brokers_, {}, settings}));
    };
    create("plain", 3, {{"retention.ms", "999999999"}});
    create("compacted", 1, {{"cleanup.policy", "compact"}});
    create("transactional", 1, {});
  }

  static void Write(Engine& engine, Store& store, int round) {
    const auto producer = Must(engine.NewProducer());
    const auto transactional = Must(engine.NewProducer({.transactional_id = "x"}));
    for (int i = 0; i < 4; ++i) {
      const std::string value = absl::StrFormat("%d.%d%200s", round, i, "");
      Must(producer->Append({.topic = "plain", .partition = 0, .value = value}));
      Must(producer->Append({.topic = "compacted", .key = std::to_string(i % 2), .value = value}));
      Must(transactional->BeginTransaction());
      Must(transactional->Append({.topic = "transactional", .value = value}));
      Must(i % 2 == 0 ? transactional->AbortTransaction() : transactional->CommitTransaction());
      // These share a sync of the broker's journal.
      for (const int32_t partition : {1, 2})
        Must(producer->Send({.topic = "plain", .partition = partition, .value = value}));
      Must(producer->Flush());
      Must(store.Write({{{std::to_string(round + i), value}}}));
    }
    Must(engine.admin().AlterTopic("plain", {{"max.message.bytes", std::to_string(9000 + round)}},
                                   {"retention.ms"}));
    Must(Must(engine.NewConsumer({.group = "g"}))->Commit({{{"plain", 0}, 4 * round}}));
  }

  static void Clean(Engine& engine, int round) {
    Must(engine.admin().DeleteRecords({"plain", 0}, 6 + round));
    Must(engine.Clean(""));
  }

  // A copy of a directory whose engine is idle is what a kill would leave. The engine's threads may
  // still be working, so this copies until two copies agree.
  Files Snapshot() const {
    Files files;
    const auto is_unchanged = [&] {
      try {
        const Files before = std::exchange(files, FilesIn(directory_));
        return before == files;
      } catch (const std::runtime_error&) {  // A file was removed meanwhile.
        return false;
      }
    };
    Require(Eventually(is_unchanged), "the directory keeps changing");
    std::erase_if(files, [&](const auto& file) {
      return fs::is_directory(fs::path(directory_) / file.first) || file.first.ends_with("BALLAST");
    });
    return files;
  }

  void Restore(const Files& files) const {
    fs::remove_all(directory_);
    for (const auto& [name, bytes] : files) {
      const fs::path path = fs::path(directory_) / name;
      fs::create_directories(path.parent_path());
      WriteBytes(path, bytes);
    }
  }

  // Nothing if this damage cannot change that file.
  std::optional<Files> Damaged(const std::string& name, Damage damage, internal::Rng& rng) const {
    Files files = moments_.back();
    std::string& bytes = files.at(name);
    // Most of an open segment is the zeros of its reservation.
    const size_t content = bytes.find_last_not_of('\0') + 1;
    const size_t at = content == 0 ? 0 : rng.Below(content);
    if (damage == Damage::kDelete) {
      files.erase(name);
    } else if (damage == Damage::kOlderCopy) {
      Strings older;
      for (const Files& moment : moments_) {
        if (moment.contains(name) && moment.at(name) != bytes) older.push_back(moment.at(name));
      }
      if (!older.empty()) bytes = older[rng.Below(older.size())];
    } else if (damage == Damage::kCutShort) {
      bytes.resize(at);
    } else if (damage == Damage::kZeroSector) {
      std::fill_n(bytes.begin() + (at / 512 * 512),
                  std::min<size_t>(512, bytes.size() - (at / 512 * 512)), '\0');
    } else if (content > 0) {
      bytes[at] = static_cast<char>(bytes[at] ^ (1 << rng.Below(8)));
    }
    return files == moments_.back() ? std::nullopt : std::optional(std::move(files));
  }

  // The lines that are wrong, missing or added.
  Strings Differences(const Answers& answers) const {
    Strings lines;
    for (const auto& [line, value] : right_) {
      if (!answers.lines.contains(line) || answers.lines.at(line) != value) lines.push_back(line);
    }
    for (const auto& [line, value] : answers.lines) {
      if (!right_.contains(line)) lines.push_back(line);
    }
    return lines;
  }

  void Check(const std::string& name, Damage damage, const Files& files) const {
    const bool has_copies = brokers_ > 1 && name.starts_with("broker-");
    Restore(files);
    const bool called_sound = VerifyCallsItSound(directory_);
    const Answers answers = Ask(directory_);
    const Strings wrong = Differences(answers);
    if (has_copies) ASSERT_THAT(wrong, ::testing::IsEmpty()) << answers.error;
    if (!wrong.empty()) {
      ASSERT_FALSE(answers.error.ok()) << "silently wrong about " << wrong.front();
      ASSERT_FALSE(called_sound) << answers.error;
    }

    Restore(files);
    ASSERT_OK_AND_ASSIGN(const RepairReport report,
                         Repair({.directory = directory_, .give_up = true}));
    ASSERT_THAT(report.remaining, ::testing::IsEmpty());
    ASSERT_TRUE(VerifyCallsItSound(directory_));
    const Answers repaired = Ask(directory_);
    ASSERT_OK(repaired.error);
    // Only a segment, a table, a write-ahead log and a journal hold what no other file does.
    const bool is_journal = name.ends_with(".journal");
    const Strings lost = Differences(repaired);
    if (has_copies || !(name.ends_with(".log") || name.ends_with(".sst") || is_journal))
      ASSERT_THAT(lost, ::testing::IsEmpty());
    const std::string owner =
        is_journal ? "metadata/" : fs::path(name).parent_path().filename().string() + "/";
    for (const std::string& line : lost) {
      ASSERT_TRUE(line.starts_with(owner)) << "lost " << line;
      const bool is_record = owner.starts_with("plain") || owner.starts_with("transactional");
      ASSERT_FALSE(is_record && repaired.lines.contains(line)) << "made up " << line;
    }
    // A batch has one record here.
    if (damage == Damage::kFlipBit && owner.starts_with("plain")) ASSERT_LE(lost.size(), 1);
  }

  const int32_t brokers_ = std::get<0>(GetParam());
  const bool killed_ = std::get<1>(GetParam());
  const TempDirectory temp_;
  const std::string directory_ = temp_ / "data";
  std::vector<Files> moments_;
  std::map<std::string, std::string> right_;
};

INSTANTIATE_TEST_SUITE_P(, DamageSweep,
                         ::testing::Combine(::testing::Values(1, 3), ::testing::Bool()),
                         [](const auto& row) {
                           return absl::StrFormat("%dBrokers%s", std::get<0>(row.param),
                                                  std::get<1>(row.param) ? "Killed" : "Closed");
                         });

TEST_P(DamageSweep, NoAnswerIsSilentlyWrongAndRepairSavesTheRest) {
  // So many seeds in a row cover every file in every way, with one broker as the victim.
  const uint64_t shares = brokers_ == 1 ? 4 : 12;
  testing::ForEachSeed({.count = CrashSeeds(1)}, [&](uint64_t seed) {
    internal::Rng rng(seed);
    const std::string victim = absl::StrFormat("broker-%d/", 1 + (seed / shares % brokers_));
    uint64_t cases = 0;
    for (const auto& [name, bytes] : moments_.back()) {
      if (name.starts_with("broker-") && !name.starts_with(victim)) continue;
      for (size_t kind = 0; kind < kDamageNames.size(); ++kind) {
        if (++cases % shares != seed % shares) continue;
        const std::optional<Files> files = Damaged(name, static_cast<Damage>(kind), rng);
        SCOPED_TRACE(absl::StrFormat("%s %s", kDamageNames.at(kind), name));
        if (files) Check(name, static_cast<Damage>(kind), *files);
      }
    }
  });
}

}  // namespace
}  // namespace inlog::test
