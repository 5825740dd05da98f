// The input is a script for one log: append, sync, journal, checkpoint, and stop in one of three
// ways, with any of its files damaged before it is opened again. What each recovery owes:
//
//   always                    every offset reads as it was written, or is reported as damaged,
//                             which it may be only if its own segment was harmed
//   .log files unharmed       nothing is reported; all that was synced is there, and all that was
//                             written unless the power was cut; look-ups by time are right
//   the marks unharmed        the log ends no earlier than its mark
//   the journal unharmed      it is not called damaged, and what it holds counts as synced
//   only the journal harmed   a loss of what it holds is reported as damage, unless the harm also
//                             took all that shows how far the journal was synced
#include "log/recovery.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "absl/strings/str_format.h"
#include "format/record_encoder.h"
#include "fuzz/choices.h"
#include "fuzz/log_world.h"
#include "fuzz/targets.h"
#include "log/file_names.h"
#include "log/journal_file.h"
#include "log/lookup.h"
#include "log/recovery_point_file.h"
#include "support/must.h"

namespace inlog::test {
namespace {

using internal::RecoveryPointFile;

constexpr const char* kRecoveryPointsPath = "/marks";
constexpr size_t kTimestampEnd = 64;

class Script {
 public:
  explicit Script(std::string_view input) : choices_(input), world_(choices_.Below(256)) {
    config_.segment_bytes = static_cast<int64_t>(64 + (8 * choices_.Below(256)));
    config_.index_interval_bytes = static_cast<int64_t>(choices_.Below(256));
    Must(RecoveryPointFile::Create(disk(), kRecoveryPointsPath));
    Must(disk().SyncDirectory("/"));
    Must(Open());
  }

  void Run() {
    for (int steps = 0; steps < 40 && !choices_.empty(); ++steps) {
      const size_t choice = choices_.Below(256);
      const size_t step = choice % 16;
      if (step >= 4 && step < 10 && choice >= 0xA0) {
        Append();
        Journal();
      } else if (step < 10) {
        Append();
      } else if (step < 12) {
        Sync();
      } else if (step < 14) {
        Checkpoint();
      } else {
        Restart();
      }
    }
    Restart();
  }

  // What has been done so far, a line a step.
  const std::string& story() const { return story_; }

 private:
  struct Written {
    PlainRecord record;
    std::string segment;
    bool torn = false;
  };

  internal::Disk& disk() { return *world_.context().env.disk; }
  internal::PartitionId key() { return world_.context().id(); }
  bool recovery_points_harmed() const { return harmed_.contains(kRecoveryPointsPath); }
  Offset written_end() const { return std::ssize(written_); }

  template <typename... Args>
  void Tell(const absl::FormatSpec<Args...>& format, const Args&... args) {
    story_ += '\n' + absl::StrFormat(format, args...);
  }

  void Append() {
    internal::BatchBuilder batch;
    for (size_t left = 1 + choices_.Below(3); left > 0; --left) {
      // No two are alike, so a record that was cut cannot pass for the one that took its offset.
      std::string value = std::to_string(++serial_);
      value.resize(value.size() + (choices_.OneIn(4) ? 3 * choices_.Below(256) : 0), '.');
      const auto timestamp_ms = static_cast<int64_t>(choices_.Below(kTimestampEnd));
      batch.Add({.value = value}, timestamp_ms, SIZE_MAX);
      written_.push_back({{.timestamp_ms = timestamp_ms, .value = value}, ""});
    }
    const Offset base = log_->end_offset();
    Must(log_->Append(batch.Seal(), epoch_));
    Tell("append up to %d, at times up to %d", written_end(), batch.shape().max_timestamp_ms);
    for (Written& written : std::span(written_).subspan(static_cast<size_t>(base))) {
      written.segment = log_->active_segment()->path();
    }
  }

  void Sync() {
    const internal::SyncPlan plan = log_->PlanSync();
    Must(plan.Run(world_.context()));
    log_->FinishSync(plan);
    synced_end_ = log_->end_offset();
    Tell("sync");
  }

  // As SharedJournal::Cover.
  void Journal() {
    const std::optional<internal::LogTail> tail = log_->Tail();
    if (!tail) return Sync();
    if (journal_ == nullptr) {
      journal_ = Must(internal::JournalFile::Create(world_.context().env, "/", 0));
      Must(disk().SyncDirectory("/"));
    }
    std::string batches(tail->size_bytes(), '\0');
    Must(tail->segment->file().Read(tail->position, batches));
    Require(journal_->Add(key(), batches), "the journal refuses sound batches");
    Must(journal_->Write());
    Must(journal_->Sync());
    journal_synced_bytes_ = journal_->size_bytes();
    Must(journal_->WriteSyncedSize());
    log_->NoteJournaled(*tail);
    journaled_end_ = log_->end_offset();
    Tell("journal, %d bytes", journal_synced_bytes_);
  }

  void Checkpoint() {
    Sync();
    if (journal_ != nullptr) {
      Must(disk().Remove(std::exchange(journal_, nullptr)->path()));
      Must(disk().SyncDirectory("/"));
      journal_synced_bytes_ = 0;
    }
    Must(recovery_points_->Put(key(), Must(log_->Checkpoint(log_->synced()))));
    Must(recovery_points_->Sync());
    recovery_point_end_ = log_->end_offset();
    Tell("mark");
  }

  void Restart() {
    Offset safe_end = written_end();
    const size_t how = choices_.Below(3);
    power_was_cut_ = how == 2;
    if (how == 1) {
      log_->StopAppending();
      Checkpoint();
      Must(recovery_points_->SetStoppedCleanly());
      Must(recovery_points_->Sync());
    } else if (how == 2) {
      world_.disk().PowerCut(testing::Unsynced::kTorn);
      safe_end = synced_end_;
      Tell("power cut");
    }
    world_.Boot();
    const std::string journal_path = journal_ == nullptr ? "" : journal_->path();
    journal_.reset();
    const std::string journal_before = world_.disk().Read(journal_path).value_or("");
    for (size_t left = choices_.Below(4); left > 0; --left) Harm();
    const std::string journal_after = world_.disk().Read(journal_path).value_or("");
    // Without the mark, or the segment that it is in, what a power cut tore may pass for damage.
    for (Written& written : std::span(written_).subspan(static_cast<size_t>(safe_end))) {
      log_harmed_ |= recovery_points_harmed();
      written.torn |= log_harmed_;
    }

    const Offset recovery_point_end = recovery_point_end_;
    const absl::Status journal_damage = Open();
    const Offset end = log_->end_offset();
    CheckJournal(journal_before, journal_after, journal_damage);
    Require(end <= written_end(), "the log ends at %d, but only %d were written", end,
            written_end());
    Require(end >= safe_end || log_harmed_, "the log ends at %d, short of %d", end, safe_end);
    Require(end >= recovery_point_end || recovery_points_harmed(),
            "the log ends at %d, short of its mark, %d", end, recovery_point_end);
    written_.resize(static_cast<size_t>(end));
    synced_end_ = end;
    recovery_point_end_ = std::min(recovery_point_end_, end);
    CheckRecords();
    if (!log_harmed_) CheckLookup(static_cast<int64_t>(choices_.Below(kTimestampEnd + 1)));
  }

  // `before` and `after` are the journal's bytes on either side of the harm.
  void CheckJournal(std::string_view before, std::string_view after, const absl::Status& damage) {
    const size_t synced = std::exchange(journal_synced_bytes_, 0);
    const bool synced_part_harmed = before.substr(0, synced) != after.substr(0, synced);
    Require(damage.ok() || synced_part_harmed, "a torn end is called damage: %s",
            damage.ToString());
    const Offset journaled_end = std::exchange(journaled_end_, 0);
    Require(log_->end_offset() >= journaled_end || synced_part_harmed || log_harmed_,
            "the log ends at %d, short of the journal's %d", log_->end_offset(), journaled_end);
    if (!synced_part_harmed || after.size() < synced) return;
    // The record after the last sync may have been lost with the power, or harmed too.
    const bool sync_is_shown = before.substr(synced) == after.substr(synced) && !power_was_cut_;
    Require(!damage.ok() || !sync_is_shown, "damage to the journal passes for a torn end");
  }

  // As a broker does. Returns the damage that was found in the journal.
  absl::Status Open() {
    Tell("open");
    log_.reset();
    recovery_points_ = Must(RecoveryPointFile::Open(disk(), kRecoveryPointsPath));
    log_ = Must(internal::OpenLog(
        world_.context(), {.config = config_,
                           .recovery_point = recovery_points_->Find(key()),
                           .recovery_point_may_be_lost = recovery_points_->lost_recovery_points(),
                           .stopped_cleanly = recovery_points_->stopped_cleanly(),
                           .epoch_max = epoch_}));
    internal::FoundJournal journal;
    Must(journal.Read(disk(), "/"));
    Must(journal.Replay(*log_));
    if (!recovery_points_->stopped_cleanly()) ++epoch_;
    if (log_->NeedsSync()) Checkpoint();
    Must(journal.Remove(disk()));
    Must(recovery_points_->SetRunning());
    Must(recovery_points_->Sync());
    Must(disk().SyncDirectory("/"));
    return journal.damage();
  }

  void Harm() {
    std::vector<std::string> paths = world_.disk().Files("/", "");
    // One that names another topic rightly makes the log refuse to open.
    std::erase_if(paths, [](const std::string& path) { return path.ends_with(".metadata"); });
    if (paths.empty()) return;
    // A log has many files, so the journal, which sorts first, would seldom be chosen.
    const bool aim_at_journal = paths.front().ends_with(".journal") && choices_.OneIn(2);
    const std::string path = paths[aim_at_journal ? 0 : choices_.Below(paths.size())];
    log_harmed_ |= path.ends_with(".log");
    harmed_.insert(path);

    std::string bytes = Must(world_.disk().Read(path));
    // Most of a journal is the zeros that are reserved after its records.
    const size_t used = path.ends_with(".journal") ? journal_synced_bytes_ + 64 : bytes.size();
    const size_t position = choices_.Below(std::min(used, bytes.size()) + 1);
    const size_t how = choices_.Below(5);
    Tell("%s %s at byte %d of %d",
         std::array{"flip", "overwrite", "zero", "shorten", "remove"}[how], path, position,
         bytes.size());
    switch (how) {
      case 0:
        if (position < bytes.size()) bytes[position] ^= static_cast<char>(1 << choices_.Below(8));
        break;
      case 1: {
        const std::string_view other = choices_.Bytes(1 + choices_.Below(16));
        bytes.replace(position, other.size(), other);
        break;
      }
      case 2:
        bytes.replace(position, 512, std::min<size_t>(512, bytes.size() - position), '\0');
        break;
      case 3:
        bytes.resize(position);
        break;
      default:
        return Must(world_.disk().Remove(path));
    }
    Must(world_.disk().Write(path, bytes));
  }

  void CheckRecords() {
    const Reading reading = ReadLog(log_->contents(), {0, written_end()}, 1 + choices_.Below(8));
    for (Offset offset = 0; offset < written_end(); ++offset) {
      const Written& written = written_[static_cast<size_t>(offset)];
      if (const auto read = reading.records.find(offset); read != reading.records.end()) {
        Require(read->second == written.record, "offset %d has changed", offset);
      } else {
        Require(reading.IsDamaged(offset), "offset %d was skipped without a word", offset);
        Require(written.torn || harmed_.contains(written.segment),
                "offset %d is reported, but its segment is sound", offset);
      }
    }
  }

  void CheckLookup(int64_t timestamp_ms) {
    const auto first = std::find_if(written_.begin(), written_.end(), [&](const Written& written) {
      return written.record.timestamp_ms >= timestamp_ms;
    });
    const Offset found =
        Must(internal::FindOffsetForTime(log_->contents(), timestamp_ms, {0, written_end()}))
            .value_or(written_end());
    Require(found == first - written_.begin(), "time %d is at offset %d, not %d", timestamp_ms,
            first - written_.begin(), found);
  }

  Choices choices_;
  LogWorld world_;
  internal::LogConfig config_;
  std::unique_ptr<RecoveryPointFile> recovery_points_;
  std::unique_ptr<internal::Log> log_;
  std::unique_ptr<internal::JournalFile> journal_;
  LeaderEpoch epoch_ = 0;

  std::string story_;
  std::vector<Written> written_;
  int serial_ = 0;
  Offset synced_end_ = 0;
  Offset recovery_point_end_ = 0;
  Offset journaled_end_ = 0;
  size_t journal_synced_bytes_ = 0;
  bool power_was_cut_ = false;
  std::set<std::string> harmed_;
  bool log_harmed_ = false;
};

}  // namespace

void FuzzRecovery(std::string_view input) {
  Script script(input);
  try {
    script.Run();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(error.what() + script.story());
  }
}

}  // namespace inlog::test
