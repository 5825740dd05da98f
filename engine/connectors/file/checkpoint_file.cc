#include "connectors/file/checkpoint_file.h"

#include <cstdio>
#include <nlohmann/json.hpp>
#include <vector>

#include "absl/strings/str_split.h"
#include "text/errors.h"

namespace inlog::connect {
namespace {

std::string ToLine(const Checkpoint& checkpoint) {
  auto positions = nlohmann::json::array();
  for (const auto& [connector, partitions] : checkpoint.positions) {
    for (const auto& [partition, position] : partitions) {
      positions.push_back({connector, partition.topic, partition.partition, position.offset,
                           position.leader_epoch, position.topic_id.ToString()});
    }
  }
  const nlohmann::json json = {{"positions", positions},
                               {"size", checkpoint.size},
                               {"head_crc", checkpoint.fingerprint.head},
                               {"tail_crc", checkpoint.fingerprint.tail},
                               {"writing", checkpoint.writing},
                               {"started_ms", checkpoint.started_ms},
                               {"rolled", checkpoint.rolled}};
  return json.dump() + "\n";
}

std::optional<Checkpoint> FromLine(const std::string& line) try {
  const auto json = nlohmann::json::parse(line);
  Checkpoint checkpoint{.size = json.at("size"),
                        .fingerprint = {json.at("head_crc"), json.at("tail_crc")},
                        .writing = json.at("writing"),
                        .started_ms = json.at("started_ms"),
                        .rolled = json.at("rolled")};
  for (const nlohmann::json& row : json.at("positions")) {
    const std::optional<TopicId> id = TopicId::Parse(row.at(5).get<std::string>());
    if (!id) return std::nullopt;
    checkpoint.positions[row.at(0)][{row.at(1), row.at(2)}] = {*id, row.at(3), row.at(4)};
  }
  return checkpoint;
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

}  // namespace

CheckpointFile::CheckpointFile(const std::string& output)
    : output_(output),
      path_(DirectoryPrefix(output) + "." + output.substr(DirectoryPrefix(output).size()) +
            ".positions") {}

absl::StatusOr<Checkpoint> CheckpointFile::Read() const {
  const absl::StatusOr<PlainFile> file = PlainFile::Open(path_, PlainFile::Mode::kRead);
  if (ReasonOf(file.status()) == Reason::kNotFound) return Checkpoint();
  INLOG_RETURN_IF_ERROR(file.status());
  INLOG_ASSIGN_OR_RETURN(const FileInfo info, file->Info());
  INLOG_ASSIGN_OR_RETURN(const std::string bytes, file->Read(0, info.size));
  const std::vector<std::string> lines = absl::StrSplit(bytes, '\n', absl::SkipEmpty());
  if (lines.empty()) return Checkpoint();
  // Only the last line can be torn.
  std::optional<Checkpoint> checkpoint = FromLine(lines.back());
  if (!checkpoint && lines.size() > 1) checkpoint = FromLine(lines[lines.size() - 2]);
  if (checkpoint) return *std::move(checkpoint);
  return MakeError(Reason::kCorruption,
                   path_ + " is damaged. If you remove it, the sink writes every record again");
}

absl::Status CheckpointFile::Lock() {
  if (file_.is_open()) return absl::OkStatus();
  absl::StatusOr<PlainFile> opened = PlainFile::Open(path_, PlainFile::Mode::kAppend);
  if (ReasonOf(opened.status()) == Reason::kNotFound)
    return MakeError(Reason::kNotFound, "the directory of " + output_ + " does not exist");
  INLOG_ASSIGN_OR_RETURN(PlainFile file, std::move(opened));
  INLOG_ASSIGN_OR_RETURN(const bool locked, file.TryLock());
  INLOG_ASSIGN_OR_RETURN(const FileInfo info, file.Info());
  // The other sink may just have replaced the file.
  if (!locked || info.deleted)
    return MakeError(Reason::kInstanceInUse, "another sink is writing " + output_);
  file_ = std::move(file);
  return absl::OkStatus();
}

absl::Status CheckpointFile::Replace(const Checkpoint& checkpoint) {
  const std::string temporary = path_ + ".new";
  INLOG_ASSIGN_OR_RETURN(PlainFile file, PlainFile::Open(temporary, PlainFile::Mode::kOverwrite));
  INLOG_RETURN_IF_ERROR(file.TryLock().status());
  INLOG_RETURN_IF_ERROR(file.Append(ToLine(checkpoint)));
  INLOG_RETURN_IF_ERROR(file.Sync());
  if (std::rename(temporary.c_str(), path_.c_str()) != 0) return FileError("rename", temporary);
  file_ = std::move(file);
  appended_bytes_ = 0;
  return SyncDirectoryOf(path_);
}

absl::Status CheckpointFile::Append(const Checkpoint& checkpoint) {
  constexpr size_t kAppendedBytesMax = size_t{64} << 10;
  if (appended_bytes_ > kAppendedBytesMax) return Replace(checkpoint);
  const std::string line = ToLine(checkpoint);
  appended_bytes_ += line.size();
  INLOG_RETURN_IF_ERROR(file_.Append(line));
  return file_.Sync();
}

}  // namespace inlog::connect
