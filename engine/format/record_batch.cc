#include "inlog/record_batch.h"

#include <algorithm>

namespace inlog {

void RecordBatch::Add(const Record& record) {
  const bool same_topic = !empty() && records_.back().topic == record.topic;
  Record copy{.topic = same_topic ? records_.back().topic : Copy(record.topic),
              .partition = record.partition,
              .key = Copy(record.key),
              .value = Copy(record.value),
              .timestamp_ms = record.timestamp_ms};
  copy.headers.reserve(record.headers.size());
  for (const Header& header : record.headers)
    copy.headers.push_back({Copy(header.key), Copy(header.value)});
  records_.push_back(std::move(copy));
}

void RecordBatch::Clear() {
  records_.clear();
  if (blocks_.empty()) return;
  blocks_.erase(blocks_.begin(), blocks_.end() - 1);
  blocks_.back()->clear();
}

std::string_view RecordBatch::Copy(std::string_view bytes) {
  constexpr size_t kBlockBytesMin = 1024;
  constexpr size_t kBlockBytesMax = size_t{1} << 20;
  if (blocks_.empty() || blocks_.back()->capacity() - blocks_.back()->size() < bytes.size()) {
    const size_t doubled = blocks_.empty() ? 0 : 2 * blocks_.back()->capacity();
    auto block = std::make_unique<std::vector<char>>();
    block->reserve(std::max(bytes.size(), std::clamp(doubled, kBlockBytesMin, kBlockBytesMax)));
    blocks_.push_back(std::move(block));
  }
  std::vector<char>& block = *blocks_.back();
  block.insert(block.end(), bytes.begin(), bytes.end());
  return {block.data() + block.size() - bytes.size(), bytes.size()};
}

}  // namespace inlog
