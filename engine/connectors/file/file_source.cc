// Works in rounds: it surveys the files, and then reads each up to the size that the survey saw.
#include <algorithm>
#include <deque>
#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "connectors/file/file_reader.h"
#include "connectors/file/file_settings.h"
#include "connectors/file/file_survey.h"
#include "inlog/connect/file.h"
#include "text/errors.h"

namespace inlog::connect {
namespace {

// How long a writer may take to notice that its file was rotated.
constexpr absl::Duration kRotationWait = absl::Seconds(5);
// Longer than any transaction of a source.
constexpr absl::Duration kCommitWait = absl::Seconds(31);
// Only the newest files stay open, so that a large directory does not use up the descriptors.
constexpr size_t kOpenFilesMax = 64;

class FileSource final : public Source {
 public:
  FileSource(const FileSourceOptions& options, FileReader::Options reading)
      : pattern_(options.file),
        last_line_wait_(options.last_line_wait),
        reading_(std::move(reading)) {}

  absl::Status Open(const SourcePositions& positions) override {
    reader_.reset();
    round_.clear();
    FollowedFiles files;
    for (const auto& [name, position] : positions) {
      int64_t key = 0;
      INLOG_ASSIGN_OR_RETURN(FileCursor cursor,
                             FileCursor::Parse(absl::SimpleAtoi(name, &key) ? position : ""));
      files[key].cursor = std::move(cursor);
    }
    // A file that was deleted can be read only through its descriptor.
    for (auto& [key, followed] : files) {
      if (auto released = released_.extract(followed.cursor.id))
        followed.file = std::move(released.mapped().file);
      const auto old = files_.find(key);
      if (old == files_.end() || old->second.cursor.id != followed.cursor.id) continue;
      followed.file = std::move(old->second.file);
      followed.failed = old->second.failed;
    }
    files_ = std::move(files);
    next_key_ = files_.empty() ? 1 : files_.rbegin()->first + 1;
    return std::exchange(opened_before_, true) ? absl::OkStatus() : CheckExists();
  }

  absl::Status Poll(SourceBatch& batch) override {
    constexpr int kRoundsMax = 100;
    std::erase_if(released_, [&](const auto& entry) {
      return batch.runtime().HasReached(entry.second.until);
    });
    for (int rounds = 0;; ++rounds) {
      while (!round_.empty()) {
        INLOG_ASSIGN_OR_RETURN(const bool moved, ReadPiece(batch));
        if (moved) return absl::OkStatus();
      }
      if (!std::exchange(survey_is_stale_, false) && rounds > 0) break;
      if (rounds == kRoundsMax)
        return absl::UnavailableError("a file of " + pattern_ + " changes whenever it is read");
      INLOG_RETURN_IF_ERROR(BeginRound(batch));
    }
    for (const auto& [key, followed] : files_) {
      if (!followed.unfinished.empty())
        batch.ReportWaiting(followed.cursor.path + ", " + followed.unfinished);
    }
    for (const std::string& path : copies_)
      batch.ReportWaiting(path +
                          " is not read, because it only repeats the file whose name it extends");
    if (files_.empty()) batch.ReportWaiting("no file matches " + pattern_);
    return absl::OkStatus();
  }

 private:
  // Later on, a file may be missing for a while, as in the middle of a rotation.
  absl::Status CheckExists() const {
    INLOG_ASSIGN_OR_RETURN(const Survey survey, SurveyFiles(pattern_, files_));
    if (!survey.followed.empty() || !survey.fresh.empty()) return absl::OkStatus();
    if (!IsPattern(pattern_)) return PlainFile::Open(pattern_, PlainFile::Mode::kRead).status();
    const std::string directory =
        DirectoryPrefix(pattern_.substr(0, pattern_.find_first_of("*?[\\"))) + ".";
    INLOG_ASSIGN_OR_RETURN(const std::optional<FileInfo> info, InfoOf(directory));
    return info ? absl::OkStatus()
                : MakeError(Reason::kNotFound, "the directory of " + pattern_ + " does not exist");
  }

  bool ShowsNoChange(const Survey& survey) const {
    return survey.fresh.empty() && survey.followed.size() == files_.size() &&
           std::ranges::all_of(survey.followed, [&](const auto& seen) {
             return seen.second.info.id == files_.at(seen.first).cursor.id;
           });
  }

  absl::StatusOr<Survey> SteadySurvey() const {
    constexpr int kSurveysMax = 20;
    INLOG_ASSIGN_OR_RETURN(Survey earlier, SurveyFiles(pattern_, files_));
    if (ShowsNoChange(earlier)) return earlier;
    for (int count = 1; count < kSurveysMax; ++count) {
      INLOG_ASSIGN_OR_RETURN(Survey later, SurveyFiles(pattern_, files_));
      // In a busy directory more files have appeared by now. They can wait for the next round.
      const auto is_still_fresh = [&](const Sighting& seen) {
        return std::ranges::find(later.fresh, seen) != later.fresh.end();
      };
      if (later.followed == earlier.followed &&
          (later.fresh == earlier.fresh || std::ranges::all_of(earlier.fresh, is_still_fresh)))
        return earlier;
      earlier = std::move(later);
    }
    return absl::UnavailableError("the files of " + pattern_ + " keep changing their names");
  }

  absl::Status BeginRound(SourceBatch& batch) {
    INLOG_ASSIGN_OR_RETURN(Survey survey, SteadySurvey());
    copies_ = std::move(survey.copies);
    std::erase_if(files_, [&](const auto& entry) {
      if (survey.followed.contains(entry.first)) return false;
      // The position stays stored, so that a mistake in the setting repeats nothing once it is
      // mended.
      if (!BelongsTo(entry.second.cursor, pattern_)) return true;
      ReportLost(entry.second.cursor, survey, batch);
      batch.SetPosition(std::to_string(entry.first), std::nullopt);
      return true;
    });
    for (const Sighting& seen : survey.fresh) {
      files_[next_key_].cursor = {.size = seen.info.size, .modified_ns = seen.info.modified_ns};
      survey.followed[next_key_++] = seen;
    }
    for (const auto& [key, seen] : survey.followed) {
      INLOG_RETURN_IF_ERROR(Follow(key, seen, batch));
      round_.push_back(key);
    }
    std::ranges::sort(round_, {}, [&](int64_t key) {
      const FollowedFile& followed = files_.at(key);
      const FileCursor& cursor = followed.cursor;
      const bool is_current = cursor.path == cursor.origin && !followed.detached;
      return std::tuple(followed.info->modified_ns, is_current, cursor.id.born_ns,
                        std::string_view(cursor.path));
    });
    for (size_t i = round_.size() - std::min(round_.size(), kOpenFilesMax); i < round_.size(); ++i)
      INLOG_RETURN_IF_ERROR(Hold(files_.at(round_[i])));
    return absl::OkStatus();
  }

  static void ReportLost(const FileCursor& cursor, const Survey& survey, SourceBatch& batch) {
    const bool replaced = std::ranges::any_of(
        survey.fresh, [&](const Sighting& seen) { return seen.path == cursor.path; });
    // A rotated file that was read to its end is expected to go.
    if (cursor.size <= cursor.offset &&
        (!replaced || cursor.path != cursor.origin || cursor.offset == 0))
      return;
    batch.ReportGone(
        MakeError(Reason::kNotFound,
                  internal::Formatted(
                      "%s was %s. If it had more after line %d, that is lost", cursor.path,
                      replaced ? "truncated or replaced, and is read from its start" : "removed",
                      cursor.lines)));
  }

  absl::Status Follow(int64_t key, const Sighting& seen, SourceBatch& batch) {
    FollowedFile& followed = files_.at(key);
    FileCursor& cursor = followed.cursor;
    followed.info = seen.info;
    followed.detached = seen.detached;
    if (std::tie(cursor.path, cursor.origin, cursor.id) ==
        std::tie(seen.path, seen.origin, seen.info.id))
      return absl::OkStatus();
    if (cursor.id != seen.info.id) followed.file = PlainFile();
    cursor.path = seen.path;
    cursor.origin = seen.origin;
    cursor.id = seen.info.id;
    if (seen.info.size < cursor.offset) {
      // It is a copy, and all of it was read in the original.
      INLOG_RETURN_IF_ERROR(Hold(followed));
      cursor.size = cursor.offset = seen.info.size;
      INLOG_ASSIGN_OR_RETURN(
          const auto fingerprint,
          followed.file.is_open() ? followed.file.FingerprintAt(cursor.offset) : std::nullopt);
      if (!fingerprint)
        return absl::UnavailableError(cursor.path + " changed while it was examined");
      cursor.fingerprint = *fingerprint;
    }
    batch.SetPosition(std::to_string(key), cursor.ToPosition());
    return absl::OkStatus();
  }

  static absl::Status Hold(FollowedFile& followed) {
    if (followed.file.is_open()) return absl::OkStatus();
    INLOG_ASSIGN_OR_RETURN(followed.file, OpenIfSame(followed.cursor.path, followed.cursor.id));
    return absl::OkStatus();
  }

  static bool HasBeenIdle(const FollowedFile& followed, absl::Duration duration) {
    return duration <= absl::ZeroDuration() ||
           absl::Now() - absl::FromUnixNanos(followed.info->modified_ns) >= duration;
  }

  // Reads a piece of the first file in the round. Returns whether its cursor has moved.
  absl::StatusOr<bool> ReadPiece(SourceBatch& batch) {
    using Outcome = FileReader::Outcome;
    FollowedFile& followed = files_.at(round_.front());
    FileCursor& cursor = followed.cursor;
    if (!reader_) {
      const bool rotated = followed.detached || cursor.path != cursor.origin;
      const bool is_whole = HasBeenIdle(
          followed, rotated ? std::min(kRotationWait, last_line_wait_) : last_line_wait_);
      if (cursor.offset == followed.info->size) followed.unfinished.clear();
      if (cursor.offset == followed.info->size ||
          (followed.drained == followed.info && !is_whole)) {
        EndFile(batch);
        return false;
      }
      INLOG_RETURN_IF_ERROR(Hold(followed));
      if (!followed.file.is_open()) {
        AbandonRound();
        return false;
      }
      cursor.size = followed.info->size;
      cursor.modified_ns = followed.info->modified_ns;
      reader_.emplace(reading_, followed.file, cursor, cursor.size, is_whole);
    }
    const uint64_t before = cursor.offset;
    const absl::StatusOr<Outcome> outcome = reader_->Read(batch);
    const bool moved = cursor.offset != before;
    if (moved) batch.SetPosition(std::to_string(round_.front()), cursor.ToPosition());
    followed.failed = !outcome.ok();
    INLOG_RETURN_IF_ERROR(outcome.status());
    if (*outcome == Outcome::kAbandoned) moved ? reader_.reset() : AbandonRound();
    if (*outcome == Outcome::kDrained) {
      followed.drained = followed.info;
      followed.unfinished = reader_->Unfinished();
      EndFile(batch);
    }
    return moved;
  }

  void EndFile(SourceBatch& batch) {
    reader_.reset();
    const int64_t key = round_.front();
    FollowedFile& followed = files_.at(key);
    if (followed.detached && followed.cursor.offset == followed.info->size &&
        HasBeenIdle(followed, kRotationWait)) {
      batch.SetPosition(std::to_string(key), std::nullopt);
      if (released_.size() < kOpenFilesMax)
        released_[followed.cursor.id] = {std::move(followed.file),
                                         batch.runtime().Now() + kCommitWait};
      files_.erase(key);
    } else if (!followed.detached && round_.size() > kOpenFilesMax) {
      followed.file = PlainFile();
    }
    round_.pop_front();
  }

  // The file has changed since the survey. Later files wait, so that they are read in order.
  void AbandonRound() {
    reader_.reset();
    files_.at(round_.front()).info.reset();
    round_.clear();
    survey_is_stale_ = true;
  }

  const std::string pattern_;
  const absl::Duration last_line_wait_;
  const FileReader::Options reading_;
  bool opened_before_ = false;
  FollowedFiles files_;
  int64_t next_key_ = 1;
  // Deleted files that were read to the end. If that commit fails, they are needed again.
  struct Released {
    PlainFile file;
    Instant until;
  };
  std::map<FileId, Released> released_;
  std::vector<std::string> copies_;
  // The keys of the files that this round has yet to read, oldest first. The reader is in the
  // first.
  std::deque<int64_t> round_;
  std::optional<FileReader> reader_;
  bool survey_is_stale_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Source>> NewFileSource(FileSourceOptions options) {
  INLOG_RETURN_IF_ERROR(CheckPath(options.file));
  INLOG_RETURN_IF_ERROR(
      CheckChoice("timestamp.unit", options.timestamp_unit, {"s", "ms", "us", "ns"}));
  FileReader::Options reading{
      .topic = std::move(options.topic),
      .columns = {options.key_column, options.value_column, options.timestamp_column},
      .unit = {options.timestamp_unit}};
  INLOG_ASSIGN_OR_RETURN(reading.format, ToLineFormat(options.lines));
  if (reading.format.text() && reading.topic.empty())
    return text::Invalid("the setting 'topic' is required");
  if (reading.format.text() && reading.unit.given())
    return text::Invalid("timestamp.unit needs format=jsonl or csv");
  if (reading.columns.any() && !reading.format.csv())
    return text::Invalid("settings such as key.column need format=csv");
  INLOG_RETURN_IF_ERROR(
      text::NewRecordParser(reading.format, reading.columns, /*reads_topic=*/false, reading.unit)
          .status());
  return std::make_unique<FileSource>(options, std::move(reading));
}

}  // namespace inlog::connect
