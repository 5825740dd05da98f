// Records on their way into a topic, and on their way out.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "inlog/result.h"
#include "inlog/types.h"

namespace inlog {

// Null and empty differ, as in Kafka.
using NullableBytes = std::optional<std::string_view>;

struct INLOG_VIEW Header {
  std::string_view key{};
  NullableBytes value{};

  friend bool operator==(const Header&, const Header&) = default;
};

// A record to write. It does not own its bytes, which must stay valid until the call that takes the
// record returns. So write a Record as an argument of that call. To collect records, use a
// RecordBatch, which copies them.
struct INLOG_VIEW Record {
  std::string_view topic{};
  // Unset: the producer's partitioner chooses.
  std::optional<int32_t> partition{};
  NullableBytes key{};
  NullableBytes value{};
  // Kept in order; keys may repeat.
  std::vector<Header> headers{};
  // Milliseconds since the Unix epoch, from 0 to INT64_MAX - 1; or -1, which is Kafka's "no
  // timestamp". Unset: the wall clock. A time further ahead of the clock than the topic's
  // message.timestamp.after.max.ms is refused. A topic with message.timestamp.type=LogAppendTime
  // uses the time of the append instead.
  std::optional<int64_t> timestamp_ms{};
};

// A stored record's headers, decoded as they are visited. Valid for as long as the record's bytes
// are.
class HeadersView {
 public:
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Header;
    using difference_type = std::ptrdiff_t;
    using pointer = const Header*;
    using reference = const Header&;

    Iterator() = default;
    const Header& operator*() const { return header_; }
    const Header* operator->() const { return &header_; }
    Iterator& operator++();
    Iterator operator++(int) {
      const Iterator before = *this;
      ++*this;
      return before;
    }
    bool operator==(const Iterator& other) const { return left_ == other.left_; }

   private:
    friend class HeadersView;
    std::string_view rest_;
    size_t left_ = 0;
    Header header_;
  };
  using value_type = Header;
  using const_iterator = Iterator;

  HeadersView() = default;
  // `encoded` starts with `count` well-formed headers in Kafka's record format.
  HeadersView(std::string_view encoded, uint32_t count)
      : data_(encoded.data()), size_bytes_(static_cast<uint32_t>(encoded.size())), count_(count) {}

  Iterator begin() const;
  Iterator end() const { return {}; }  // NOLINT(readability-convert-member-functions-to-static)
  size_t size() const { return count_; }
  bool empty() const { return count_ == 0; }

  // The last header with this key.
  std::optional<Header> Find(std::string_view key) const;
  // The first `count` headers, or all if there are fewer.
  HeadersView First(size_t count) const {
    return {{data_, size_bytes_}, static_cast<uint32_t>(std::min<size_t>(count, count_))};
  }
  // In the form that Record::headers takes. The keys and values are views, not copies.
  std::vector<Header> ToVector() const { return {begin(), end()}; }

 private:
  const char* data_ = nullptr;
  uint32_t size_bytes_ = 0;
  uint32_t count_ = 0;
};

// A stored record. It points into the Records that it came in, and is valid only while that Records
// or a copy of it lives.
struct INLOG_VIEW RecordView {
  std::string_view topic{};
  int32_t partition = 0;
  LeaderEpoch leader_epoch = kNoEpoch;
  Offset offset = 0;
  int64_t timestamp_ms = 0;
  NullableBytes key{};
  NullableBytes value{};
  HeadersView headers{};
  // Null in a view that the application made itself.
  const TopicId* topic_id = nullptr;

  absl::Time time() const { return absl::FromUnixMillis(timestamp_ms); }
  TopicPartition topic_partition() const { return {std::string(topic), partition}; }
  // Where to resume once this record is handled.
  Position next_position() const {
    return {topic_id != nullptr ? *topic_id : TopicId(), offset + 1, leader_epoch};
  }
};

namespace internal {

// Views of records, and what keeps their bytes alive.
template <typename View>
class INLOG_OWNER OwnedViews {
 public:
  using value_type = View;
  using const_iterator = typename std::vector<View>::const_iterator;

  OwnedViews() = default;
  // `owners` must keep alive everything that `views` point to.
  OwnedViews(std::vector<View> views, std::vector<std::shared_ptr<const void>> owners)
      : views_(std::move(views)), owners_(std::move(owners)) {}

  const_iterator begin() const INLOG_LIFETIME_BOUND { return views_.begin(); }
  const_iterator end() const INLOG_LIFETIME_BOUND { return views_.end(); }
  size_t size() const { return views_.size(); }
  bool empty() const { return views_.empty(); }
  const View& operator[](size_t index) const INLOG_LIFETIME_BOUND { return views_[index]; }
  const View& front() const INLOG_LIFETIME_BOUND { return views_.front(); }
  const View& back() const INLOG_LIFETIME_BOUND { return views_.back(); }

 private:
  std::vector<View> views_;
  std::vector<std::shared_ptr<const void>> owners_;
};

// The bytes of a record's key, value and headers: what max.message.bytes limits. An empty header
// counts as one byte, so that the limit also bounds the number of headers.
template <typename AnyRecord>
inline size_t PayloadSize(const AnyRecord& record) {
  size_t size = (record.key ? record.key->size() : 0) + (record.value ? record.value->size() : 0);
  if (record.headers.empty()) return size;  // Saves a call for a HeadersView.
  for (const Header& header : record.headers)
    size += std::max<size_t>(1, header.key.size() + (header.value ? header.value->size() : 0));
  return size;
}

}  // namespace internal

// What one read returned: each partition's records together, in offset order unless the
// read went backward.
//
// The views stay valid for as long as this object or a copy of it lives, even after their topic is
// deleted or the engine is closed. It is immutable, so any number of threads may read it.
class INLOG_OWNER Records : public internal::OwnedViews<RecordView> {
 public:
  using OwnedViews::OwnedViews;
};

}  // namespace inlog
