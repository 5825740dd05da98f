#include "snapshot/live_file.h"

#include <array>

#include "base/errors.h"
#include "env/files.h"
#include "format/frame.h"

namespace inlog::internal {
namespace {

constexpr size_t kHeaderBytes = 16;

// Nothing if the frame is still being written.
std::optional<std::vector<StoreWrite>> Unframe(WireReader& in) {
  std::optional<WireReader> body = TakeFrame(in);
  if (!body) return std::nullopt;
  return DecodeWrites(*body);
}

// Returns zeros if the file has no header.
std::pair<int64_t, int64_t> ReadHeader(File& file) {
  std::array<char, kHeaderBytes> bytes{};
  if (file.Read(0, bytes).value_or(0) < bytes.size()) return {};
  return {Load<int64_t>(bytes.data()), Load<int64_t>(bytes.data() + 8)};
}

}  // namespace

LiveWriter::LiveWriter(Disk& disk, const std::string& directory, int64_t token)
    : disk_(disk), path_(JoinPath(directory, kLiveFileName)), token_(token) {}

absl::Status LiveWriter::Write(const std::vector<StoreWrite>& writes, const StoreRows& rows) {
  if (file_ == nullptr || size_ > size_max_) return StartEdition(rows);
  if (writes.empty()) return absl::OkStatus();
  WireWriter body;
  EncodeWrites(writes, body);
  const std::string frame = Framed(body);
  absl::Status written = file_->Write(size_, frame);
  size_ += frame.size();
  if (!written.ok()) file_.reset();
  return written;
}

absl::Status LiveWriter::StartEdition(const StoreRows& rows) {
  file_.reset();
  WireWriter body;
  for (const auto& [key, value] : rows) body.Bytes(key).Bytes(value);
  const std::string contents = WireWriter().Fixed(token_).Fixed(++edition_).Raw(Framed(body)).str();
  const std::string temporary = path_ + ".tmp";
  absl::Status written = WriteWholeFile(disk_, temporary, contents).status();
  // Remove the old file first. Renaming over a file makes ext4 write the new file to the disk, and
  // the logs' syncs would wait for that.
  if (written.ok()) written = disk_.Remove(path_);
  if (written.ok()) written = disk_.Rename(temporary, path_);
  if (!written.ok()) {
    disk_.Remove(temporary).IgnoreError();
    return written;
  }
  size_ = contents.size();
  size_max_ = (3 * size_) + (uint64_t{32} << 10);
  INLOG_ASSIGN_OR_RETURN(file_, disk_.Open(path_, OpenMode::kExisting));
  return absl::OkStatus();
}

LiveReader::LiveReader(Disk& disk, const std::string& directory)
    : disk_(disk), path_(JoinPath(directory, kLiveFileName)) {}

int64_t LiveReader::LastWriter() {
  const absl::StatusOr<std::unique_ptr<File>> file = disk_.Open(path_, OpenMode::kExisting);
  return file.ok() ? ReadHeader(**file).first : 0;
}

absl::StatusOr<bool> LiveReader::Follow(int64_t token, StoreRows& rows,
                                        std::vector<std::string>& changed) {
  const absl::StatusOr<std::unique_ptr<File>> opened = disk_.Open(path_, OpenMode::kExisting);
  if (ReasonOf(opened.status()) == Reason::kNotFound) return false;
  INLOG_RETURN_IF_ERROR(opened.status());
  File& file = **opened;
  const std::pair<int64_t, int64_t> header = ReadHeader(file);
  if (header.first != token) return false;

  const uint64_t from = header == followed_ ? position_ : kHeaderBytes;
  INLOG_ASSIGN_OR_RETURN(const uint64_t size, file.Size());
  std::string bytes(size - std::min(size, from), '\0');
  INLOG_RETURN_IF_ERROR(file.Read(from, bytes).status());
  WireReader in(bytes);
  while (std::optional<std::vector<StoreWrite>> writes = Unframe(in)) {
    if (std::exchange(followed_, header) != header) {
      StoreRows whole;
      ApplyWrites(*writes, whole);
      writes = Difference(rows, whole);
    }
    ApplyWrites(*writes, rows);
    for (StoreWrite& write : *writes) changed.push_back(std::move(write.key));
    position_ = from + (bytes.size() - in.left());
  }
  return followed_ == header;
}

}  // namespace inlog::internal
