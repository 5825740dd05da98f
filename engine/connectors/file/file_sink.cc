// A batch is appended and synced, and then a checkpoint stores the output's new size together with
// the batch's position. After a crash:
//
//   The output                                  Then
//   goes on after the checkpoint's bytes        cut it there; the batch comes again
//   is missing, or is new after a roll          the checkpoint's records are in the rolled file
//   has other bytes, or the sink had closed it  somebody else changed it; append to it as it is
#include <cstdio>

#include "connectors/file/checkpoint_file.h"
#include "connectors/file/file_settings.h"
#include "inlog/connect/file.h"
#include "text/errors.h"
#include "text/record_formatter.h"

namespace inlog::connect {
namespace {

class FileSink final : public Sink {
 public:
  FileSink(FileSinkOptions options, text::RecordFormatter formatter)
      : options_(std::move(options)),
        formatter_(std::move(formatter)),
        header_(formatter_.HeaderLine()),
        checkpoints_(options_.file) {}

  absl::Status Open(const std::string& connector, Runtime& runtime) override {
    runtime_ = &runtime;
    connector_ = connector;
    buffer_.clear();
    INLOG_ASSIGN_OR_RETURN(const std::optional<FileInfo> info, InfoOf(options_.file));
    if (info && !info->regular) return text::Invalid("%s is not a regular file", options_.file);
    INLOG_RETURN_IF_ERROR(checkpoints_.Lock());
    INLOG_ASSIGN_OR_RETURN(output_, PlainFile::Open(options_.file, PlainFile::Mode::kAppend));
    INLOG_ASSIGN_OR_RETURN(checkpoint_, checkpoints_.Read());
    INLOG_ASSIGN_OR_RETURN(const std::optional<Fingerprint> fingerprint,
                           output_.FingerprintAt(checkpoint_.size));
    if (checkpoint_.writing && !changed_by_others_ && fingerprint == checkpoint_.fingerprint)
      INLOG_RETURN_IF_ERROR(output_.Truncate(checkpoint_.size));
    return TakeOutputAsItIs();
  }

  absl::Status Put(std::span<const RecordView> records) override {
    absl::Status unfit;
    const absl::StatusOr<size_t> written = Write(records, unfit);
    if (!written.ok()) return FailedAt(0, written.status());
    return FailedAt(*written, Permanent(InTermsOfSettings(unfit)));
  }

  absl::StatusOr<absl::Duration> Tick() override {
    if (TimeToRoll() > absl::ZeroDuration()) return TimeToRoll();
    INLOG_RETURN_IF_ERROR(FollowOutsideChanges());
    if (TimeToRoll() <= absl::ZeroDuration()) INLOG_RETURN_IF_ERROR(Roll());
    return TimeToRoll();
  }

  absl::Status Close() override {
    checkpoint_.writing = false;
    absl::Status closed = checkpoints_.Replace(checkpoint_);
    checkpoints_.Unlock();
    output_ = PlainFile();
    return closed;
  }

  absl::StatusOr<std::optional<SinkPositions>> LoadPositions(
      const std::string& connector) override {
    INLOG_ASSIGN_OR_RETURN(Checkpoint checkpoint, checkpoints_.Read());
    return std::move(checkpoint.positions[connector]);
  }

  absl::Status StorePosition(const TopicPartition& partition, const Position& position) override {
    checkpoint_.positions[connector_][partition] = position;
    return checkpoints_.Append(checkpoint_);
  }

 private:
  absl::Duration TimeToRoll() const {
    if (checkpoint_.size == 0) return options_.roll_interval;
    return options_.roll_interval -
           absl::Milliseconds(runtime_->WallTimeMs() - checkpoint_.started_ms);
  }

  absl::Status TakeOutputAsItIs() {
    INLOG_ASSIGN_OR_RETURN(const FileInfo info, output_.Info());
    if (info.size > 0) {
      INLOG_ASSIGN_OR_RETURN(const std::string start, output_.Read(0, header_.size()));
      if (start != header_) {
        return text::Invalid("%s has other columns than %s; move it away, or choose another file",
                             options_.file, header_.substr(0, header_.size() - 1));
      }
      INLOG_ASSIGN_OR_RETURN(const std::string last, output_.Read(info.size - 1, 1));
      if (info.size != checkpoint_.size && last != "\n")
        INLOG_RETURN_IF_ERROR(output_.Append("\n"));
    }
    INLOG_RETURN_IF_ERROR(SyncOutput());
    INLOG_RETURN_IF_ERROR(SyncDirectoryOf(options_.file));
    checkpoint_.writing = true;
    INLOG_RETURN_IF_ERROR(checkpoints_.Replace(checkpoint_));
    changed_by_others_ = false;
    return absl::OkStatus();
  }

  // Another program, such as logrotate, may have moved, truncated or extended the file.
  absl::Status FollowOutsideChanges() {
    INLOG_ASSIGN_OR_RETURN(const FileInfo own, output_.Info());
    INLOG_ASSIGN_OR_RETURN(const std::optional<FileInfo> named, InfoOf(options_.file));
    if (named && named->id == own.id && own.size == checkpoint_.size) return absl::OkStatus();
    // If a step below fails, the next Open must not take their bytes for an unfinished batch.
    changed_by_others_ = true;
    checkpoint_.writing = false;
    INLOG_RETURN_IF_ERROR(checkpoints_.Append(checkpoint_));
    INLOG_ASSIGN_OR_RETURN(output_, PlainFile::Open(options_.file, PlainFile::Mode::kAppend));
    return TakeOutputAsItIs();
  }

  // Returns how many records it has stored. If that is not all, `unfit` says why.
  absl::StatusOr<size_t> Write(std::span<const RecordView> records, absl::Status& unfit) {
    // Small enough to stay in the processor's cache until it is written.
    constexpr size_t kBufferBytes = size_t{512} << 10;
    INLOG_RETURN_IF_ERROR(FollowOutsideChanges());
    if (TimeToRoll() <= absl::ZeroDuration()) INLOG_RETURN_IF_ERROR(Roll());
    uint64_t size = checkpoint_.size;
    size_t count = 0;
    for (; count < records.size(); ++count) {
      const size_t start = buffer_.size();
      if (unfit = formatter_.Append(records[count], buffer_); !unfit.ok()) break;
      const size_t line_bytes = buffer_.size() - start;
      if (size > 0 && size + line_bytes > options_.roll_bytes) {
        std::string line = buffer_.substr(start);
        buffer_.resize(start);
        INLOG_RETURN_IF_ERROR(Commit(records.first(count)));
        INLOG_RETURN_IF_ERROR(Roll());
        buffer_ = std::move(line);
        size = 0;
      }
      if (size == 0) {
        buffer_.insert(0, header_);
        size = header_.size();
      }
      size += line_bytes;
      if (buffer_.size() < kBufferBytes) continue;
      INLOG_RETURN_IF_ERROR(output_.Append(buffer_));
      output_.StartWriteback();
      buffer_.clear();
    }
    INLOG_RETURN_IF_ERROR(Commit(records.first(count)));
    return count;
  }

  absl::Status Commit(std::span<const RecordView> records) {
    if (records.empty()) return absl::OkStatus();
    INLOG_RETURN_IF_ERROR(output_.Append(buffer_));
    buffer_.clear();
    INLOG_RETURN_IF_ERROR(SyncOutput());
    return StorePosition(records.back().topic_partition(), records.back().next_position());
  }

  // Also makes `checkpoint_` describe the output.
  absl::Status SyncOutput() {
    INLOG_RETURN_IF_ERROR(output_.Sync());
    INLOG_ASSIGN_OR_RETURN(const FileInfo info, output_.Info());
    INLOG_ASSIGN_OR_RETURN(const std::optional<Fingerprint> fingerprint,
                           output_.FingerprintAt(info.size));
    if (checkpoint_.size == 0) checkpoint_.started_ms = runtime_->WallTimeMs();
    checkpoint_.size = fingerprint ? info.size : 0;
    checkpoint_.fingerprint = fingerprint.value_or(Fingerprint());
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> NextRolledPath() {
    const std::string& file = options_.file;
    size_t dot = file.rfind('.');
    if (dot == std::string::npos || dot <= DirectoryPrefix(file).size()) dot = file.size();
    while (true) {
      std::string path = internal::Formatted("%s.%06d%s", file.substr(0, dot), ++checkpoint_.rolled,
                                             file.substr(dot));
      INLOG_ASSIGN_OR_RETURN(const std::optional<FileInfo> existing, InfoOf(path));
      if (!existing) return path;
    }
  }

  absl::Status Roll() {
    INLOG_ASSIGN_OR_RETURN(const std::string rolled, NextRolledPath());
    // The number is stored first, so that it is not used again even if a reader removes the file.
    INLOG_RETURN_IF_ERROR(checkpoints_.Append(checkpoint_));
    if (std::rename(options_.file.c_str(), rolled.c_str()) != 0)
      return FileError("rename", options_.file);
    INLOG_ASSIGN_OR_RETURN(output_, PlainFile::Open(options_.file, PlainFile::Mode::kAppend));
    // A checkpoint of an empty output must never meet the old file under that name.
    INLOG_RETURN_IF_ERROR(SyncDirectoryOf(options_.file));
    INLOG_RETURN_IF_ERROR(SyncOutput());
    return checkpoints_.Append(checkpoint_);
  }

  const FileSinkOptions options_;
  text::RecordFormatter formatter_;
  const std::string header_;
  CheckpointFile checkpoints_;
  Runtime* runtime_ = nullptr;
  std::string connector_;
  PlainFile output_;
  Checkpoint checkpoint_;
  bool changed_by_others_ = false;
  std::string buffer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sink>> NewFileSink(FileSinkOptions options) {
  INLOG_RETURN_IF_ERROR(CheckPath(options.file));
  INLOG_ASSIGN_OR_RETURN(const text::LineFormat format, ToLineFormat(options.lines));
  if (options.columns && !format.csv()) return text::Invalid("columns needs format=csv");
  if (options.roll_bytes == 0 || options.roll_interval <= absl::ZeroDuration())
    return text::Invalid("roll.bytes and roll.ms must be positive");
  INLOG_ASSIGN_OR_RETURN(
      text::RecordFormatter formatter,
      text::RecordFormatter::Create(
          format, {options.key_deserializer, options.value_deserializer, options.columns}));
  return std::make_unique<FileSink>(std::move(options), std::move(formatter));
}

}  // namespace inlog::connect
