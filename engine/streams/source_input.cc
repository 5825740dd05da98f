// A partition whose records are processed in the order of their offsets.
#include <array>
#include <deque>

#include "base/check.h"
#include "streams/input.h"

namespace inlog::streams::internal {
namespace {

class SourceInput final : public Input {
 public:
  using Input::Input;

  void Add(std::shared_ptr<const Records> owner, std::span<const RecordView> records) override {
    INLOG_CHECK(!records.empty());
    NoteArrival(records);
    chunks_.push_back({std::move(owner), records});
    has_new_chunk_ = arrived_since_tick_ = true;
    is_quiet_ = false;
  }

  absl::Status Start(const std::optional<CommittedOffset>& committed) override {
    if (!committed) return absl::OkStatus();
    const InputProgress progress = InputProgress::Parse(committed->metadata);
    order_ms_ = progress.order_ms;
    seen_ms_ = progress.seen_ms;
    return absl::OkStatus();
  }
  void Save(InputProgress& progress) const override {
    progress.order_ms = order_ms_;
    progress.seen_ms = seen_ms_;
  }
  void Refresh() override {
    if (log_ == Log::kHasMore) log_ = Log::kUnknown;
    for (Idleness& idleness : idleness_) idleness.waits = false;
  }

  int64_t NextOrder() override {
    if (next_order_ms_ == kNoRecord && !chunks_.empty()) Examine();
    return next_order_ms_;
  }

  int64_t Bound(bool own, int64_t idle_ms) override {
    // A timed input loses the records that others pass, so it is not idle while records keep
    // coming. Other inputs are, or a busy table with old timestamps would hold up its stream.
    if (idle_ms < order_ms_ || (place().is_timed() && !is_quiet_)) return order_ms_;
    if (log_ == Log::kUnknown) {
      // A partition that is offline may have more.
      log_ = context().consumer.Lag(name()).value_or(1) > 0 ? Log::kHasMore : Log::kDrained;
    }
    if (log_ != Log::kDrained) return order_ms_;
    Idleness& idleness = own ? idleness_[0] : idleness_[1];
    if (idleness.passed_ms < idle_ms && !idleness.waits) AwaitTransactions(idleness, idle_ms);
    return std::max(order_ms_, idleness.passed_ms + 1);
  }

  int64_t Seen(bool look_ahead) override {
    if (!look_ahead || chunks_.empty()) return seen_ms_;
    if (std::exchange(has_new_chunk_, false)) LookAt(chunks_.back().records.back());
    if (paused() && received_end() > tail_end_) LookAtTail();
    return seen_ms_;
  }
  bool is_behind() const override {
    return log_ == Log::kHasMore || idleness_[0].waits || idleness_[1].waits;
  }

  absl::StatusOr<const RecordView*> Front() override { return &front(); }
  const Message& Head() override {
    if (head_ != nullptr) return *head_;
    // Examine has found a fault. Decoding throws it, unless it is the record's time.
    const Message& message = decoder_.Decode(front());
    guard_.Check(message.timestamp_ms, order_ms_);
    return *(head_ = &message);
  }
  void Pop() override {
    INLOG_DCHECK(next_order_ms_ != kNoRecord);
    order_ms_ = std::exchange(next_order_ms_, kNoRecord);
    head_ = nullptr;
    NoteDone(1);
    std::span<const RecordView>& records = chunks_.front().records;
    records = records.subspan(1);
    if (records.empty()) chunks_.pop_front();
  }

  void ForgetDrained() override { log_ = Log::kUnknown; }
  void Tick(bool waited) override {
    is_quiet_ |= !std::exchange(arrived_since_tick_, false) && waited;
    if (waited) ForgetDrained();
  }
  bool needs_ticks() const override { return place().is_timed() && !is_quiet_; }

 private:
  enum class Log : uint8_t { kUnknown, kDrained, kHasMore };
  struct Chunk {
    std::shared_ptr<const Records> owner;
    std::span<const RecordView> records;
  };

  // How far the partition has come in one timeline by being idle.
  struct Idleness {
    int64_t passed_ms = -1;
    // It passes `pending_ms` once it is read up to `end`.
    int64_t pending_ms = -1;
    Offset end = 0;
    // Nothing can change before the next poll.
    bool waits = false;
  };

  // The records of an open transaction are still to come. Only the transactions that are open when
  // the partition would pass a time count for that time, so a busy writer holds nobody up for ever.
  void AwaitTransactions(Idleness& idleness, int64_t idle_ms) {
    const Offset reached =
        context().consumer.GetPosition(name()).value_or(inlog::Position()).offset;
    if (reached >= idleness.end) {
      idleness.passed_ms = idleness.pending_ms;
      if (const absl::StatusOr<Offset> end = context().EndOf(name()); end.ok()) {
        idleness.pending_ms = idle_ms;
        idleness.end = *end;
        if (reached >= *end) idleness.passed_ms = idle_ms;
      }
    }
    idleness.waits = idleness.passed_ms < idle_ms;
  }

  const RecordView& front() const { return chunks_.front().records.front(); }
  std::optional<Offset> FirstWaiting() const override {
    return chunks_.empty() ? std::nullopt : std::optional(front().offset);
  }

  // A record that cannot be decoded, or is too far ahead, does not move time. The second kind fails
  // only if it would reach a timer.
  void Examine() {
    next_order_ms_ = order_ms_;
    if (Catch([&] { head_ = &decoder_.Decode(front()); }).ok()) {
      if (!guard_.IsTooFarAhead(head_->timestamp_ms, order_ms_)) {
        next_order_ms_ = std::max(order_ms_, head_->timestamp_ms);
      } else if (place().is_timed()) {
        head_ = nullptr;
      }
    }
    seen_ms_ = std::max(seen_ms_, next_order_ms_);
  }

  void LookAt(const RecordView& record) {
    int64_t time_ms = record.timestamp_ms;
    if (spec().source->timestamp &&
        !Catch([&] { time_ms = Decoder(spec()).Decode(record).timestamp_ms; }).ok())
      return;
    if (time_ms <= kMillisMax && !guard_.IsTooFarAhead(time_ms, order_ms_))
      seen_ms_ = std::max(seen_ms_, time_ms);
  }

  // Without this, idle inputs would pass a backlog at the pace of one full buffer for each tick. So
  // an error costs only time.
  void LookAtTail() {
    constexpr Offset kTailOffsets = 8;
    const absl::StatusOr<OffsetRange> log = context().consumer.Offsets(name());
    if (!log.ok()) return;
    tail_end_ = log->end;
    const absl::StatusOr<Records> tail =
        context().consumer.Read(name(), {std::max(log->start, log->end - kTailOffsets), log->end});
    if (tail.ok() && !tail->empty()) LookAt(tail->back());
  }

  Decoder decoder_{spec()};
  const FutureGuard guard_{context().runtime, context().plan.options.max_time_ahead};
  std::deque<Chunk> chunks_;
  const Message* head_ = nullptr;
  int64_t next_order_ms_ = kNoRecord;
  int64_t order_ms_ = 0;
  int64_t seen_ms_ = -1;
  Offset tail_end_ = 0;
  Log log_ = Log::kUnknown;
  // For the input's own timeline, and for the general one.
  std::array<Idleness, 2> idleness_;
  bool has_new_chunk_ = false;
  bool arrived_since_tick_ = false;
  // No record has arrived for max_idle.
  bool is_quiet_ = true;
};

}  // namespace

std::unique_ptr<Input> NewSourceInput(InputContext& context, TopicPartition name) {
  return std::make_unique<SourceInput>(context, std::move(name));
}

}  // namespace inlog::streams::internal
