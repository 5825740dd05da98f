#include "ops/kafka_segment.h"

#include "base/errors.h"

namespace inlog::internal {
namespace {

// Every format has its length and its magic at the same places.
constexpr size_t kPrefixBytes = batch_at::kMagic + 1;
constexpr size_t kOldMessageBytesMin = 26;

}  // namespace

absl::StatusOr<KafkaSegment> KafkaSegment::Open(Disk& disk, const std::string& path) {
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<File> file, disk.Open(path, OpenMode::kExisting));
  INLOG_ASSIGN_OR_RETURN(const uint64_t size, file->Size());
  return KafkaSegment(path, std::move(file), size);
}

absl::Status KafkaSegment::Load(size_t size) {
  if (ahead_.data.size() >= size) return absl::OkStatus();
  INLOG_ASSIGN_OR_RETURN(ahead_, file_->View(position_, size, size_ - position_, cache_));
  return absl::OkStatus();
}

absl::StatusOr<std::optional<BatchView>> KafkaSegment::Next() {
  const uint64_t left = size_ - position_;
  INLOG_RETURN_IF_ERROR(Load(std::min<uint64_t>(left, kBatchHeaderBytes)));
  if (left < kPrefixBytes) return std::nullopt;
  const BatchView header(ahead_.data.data());
  if ((header.magic() == 0 || header.magic() == 1) && header.size() >= kOldMessageBytesMin &&
      header.size() <= left) {
    return Error(Reason::kUnsupportedFormat,
                 "byte %d of %s has message format v%d (magic %d, from Kafka %s); inlog reads only "
                 "v2, which Kafka writes from 0.11 on",
                 position_, path_, header.magic(), header.magic(),
                 header.magic() == 0 ? "0.9 or earlier" : "0.10");
  }
  if (left < kBatchHeaderBytes || !header.IsFramed(left)) return std::nullopt;
  INLOG_RETURN_IF_ERROR(Load(header.size()));
  const BatchView batch(ahead_.data.data());
  if (!batch.IsFramed(ahead_.data.size()))
    return Error(Reason::kIoError, "%s changed while it was being read", path_);
  ahead_.data.remove_prefix(batch.size());
  position_ += batch.size();
  return batch;
}

absl::StatusOr<KafkaSegment::Tail> KafkaSegment::JudgeTail() {
  if (position_ == size_) return Tail::kNothing;
  std::string chunk;
  bool zeros = true;
  for (uint64_t at = position_; zeros && at < size_; at += chunk.size()) {
    chunk.assign(std::min(size_ - at, uint64_t{1} << 20), '\0');
    INLOG_RETURN_IF_ERROR(file_->Read(at, chunk).status());
    zeros = chunk.find_first_not_of('\0') == std::string::npos;
  }
  if (zeros) return Tail::kZeros;
  const bool could_be_a_batch = size_ - position_ < kBatchHeaderBytes ||
                                BatchView(ahead_.data.data()).IsFramed(kBatchBytesMax);
  return could_be_a_batch ? Tail::kPartOfABatch : Tail::kGarbage;
}

}  // namespace inlog::internal
