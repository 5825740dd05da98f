// A partition of a repartition topic. Many tasks write it, each at its own pace, so its records are
// sorted by order time and then offset, and are taken as the watermark passes them.
//
// The committed offset is that of the first record that still waits. Three numbers beside it say
// which of the later records are done:
//
//   order_ms      the order time of the last record taken
//   earlier_end   below this offset, all records with an earlier order time are done
//   equal_end     below this offset, those with the same order time are done too
//
// A record that comes after its time, from a source that was idle, counts as having `order_ms`.
#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "base/check.h"
#include "streams/input.h"

namespace inlog::streams::internal {
namespace {

std::optional<int64_t> OrderHeaderOf(const RecordView& record) {
  Header last;
  for (const Header& header : record.headers) last = header;
  if (last.key != kOrderHeader) return std::nullopt;
  return std::clamp<int64_t>(RowReader(last.value.value_or("")).Number(), 0, kMillisMax);
}

class RepartitionInput final : public Input {
 public:
  using Input::Input;

  void Add(std::shared_ptr<const Records> owner, std::span<const RecordView> records) override {
    NoteArrival(records);
    arrived_.push_back(
        {0, records.front().offset, records.back().offset + 1, std::move(owner), records});
  }

  absl::Status Start(const std::optional<CommittedOffset>& committed) override {
    if (!committed) return absl::OkStatus();
    done_ = InputProgress::Parse(committed->metadata).For(place());
    sorted_end_ = committed->offset;
    if (!done_.is_format_1) return absl::OkStatus();
    // Format 1 wrote no order times, so its records keep the order of their offsets.
    INLOG_ASSIGN_OR_RETURN(const OffsetRange log, context().consumer.Offsets(name()));
    done_.unordered_end = log.end;
    return absl::OkStatus();
  }
  void Save(InputProgress& progress) const override {
    progress.seen_ms = done_.seen_ms;
    progress.order_ms = done_.order_ms;
    progress.earlier_end = done_.earlier_end;
    progress.equal_end = done_.equal_end;
    progress.unordered_end = done_.unordered_end;
  }

  void Refresh() override {
    if (const uint64_t version = context().board.version();
        std::exchange(version_, version) != version)
      Offer(context().board.MilestoneOf(name()));
    for (Run& poll : std::exchange(arrived_, {})) {
      sorted_end_ = poll.poll_end;
      // One writer's records are in order, so each is a watermark.
      if (offered_.writers == 1)
        watermarks_.own_ms = std::max(watermarks_.own_ms, OrderOf(poll.records.back()));
      const size_t count = poll.records.size();
      NoteDone(count - Split(poll));
    }
    reached_ = std::max(reached_, sorted_end_);
    if (reached_ < Needed()) {
      const absl::StatusOr<inlog::Position> position = context().consumer.GetPosition(name());
      if (position.ok()) reached_ = std::max(reached_, position->offset);
    }
    for (; !milestones_.empty() && milestones_.front().end <= reached_; milestones_.pop_front()) {
      const Times& promised = milestones_.front().watermarks;
      watermarks_ = {std::max(watermarks_.general_ms, promised.general_ms),
                     std::max(watermarks_.own_ms, promised.own_ms)};
    }
  }

  int64_t NextOrder() override {
    // The three numbers stay right only if all that they cover has been read again.
    if (runs_.empty() || reached_ < std::max(done_.earlier_end, done_.equal_end)) return kNoRecord;
    const int64_t order_ms = runs_.front().order_ms;
    return order_ms + margin_ms_ > watermarks_.own_ms ? kNoRecord : order_ms;
  }
  int64_t Bound(bool own, int64_t /*idle_ms*/) override {
    const int64_t bound = std::max(watermarks_.own_ms, own ? 0 : watermarks_.general_ms);
    return runs_.empty() ? bound : std::min(bound, runs_.front().order_ms);
  }
  bool IsExhausted() override { return arrived_.empty() && NextOrder() == kNoRecord; }
  int64_t Seen(bool /*look_ahead*/) override { return done_.seen_ms; }
  bool is_behind() const override { return !paused() && reached_ < Needed(); }

  absl::StatusOr<const RecordView*> Front() override {
    if (runs_.front().owner == nullptr) {
      INLOG_RETURN_IF_ERROR(ReadAgain());
      return nullptr;
    }
    front_ = runs_.front().records.front();
    if (!front_.headers.empty() && OrderHeaderOf(front_))
      front_.headers = front_.headers.First(front_.headers.size() - 1);
    return &front_;
  }
  const Message& Head() override { return decoder_.Decode(front_); }
  void Pop() override {
    Run& run = runs_.front();
    INLOG_DCHECK(run.order_ms >= done_.order_ms && run.owner != nullptr);
    if (std::exchange(done_.order_ms, run.order_ms) < run.order_ms) done_.earlier_end = sorted_end_;
    done_.equal_end = run.offset + 1;
    NoteDone(1);
    run.records = run.records.subspan(1);
    if (run.records.empty()) {
      std::pop_heap(runs_.begin(), runs_.end(), std::greater());
      return runs_.pop_back();
    }
    run.offset = run.records.front().offset;
    run.order_ms = std::max(run.order_ms, OrderOf(run.records.front()));
    SiftDown();
  }

 private:
  // Neighbouring records of one poll, whose order times do not fall.
  struct Run {
    bool operator>(const Run& other) const {
      return std::tie(order_ms, offset) > std::tie(other.order_ms, other.offset);
    }

    // Of the first record.
    int64_t order_ms = 0;
    Offset offset = 0;
    Offset poll_end = 0;
    // Null if the records were given up to save memory. The run then stands for all that still wait
    // from `offset` to `poll_end`, of which there are `given_up`.
    std::shared_ptr<const Records> owner{};
    std::span<const RecordView> records{};
    size_t given_up = 0;
  };

  int64_t OrderOf(const RecordView& record) const {
    if (record.offset < done_.unordered_end) return 0;
    const int64_t time_ms = std::clamp<int64_t>(record.timestamp_ms, 0, kMillisMax);
    return record.headers.empty() ? time_ms : OrderHeaderOf(record).value_or(time_ms);
  }

  // Adds the records that are not done to the heap, and returns their number.
  size_t Split(const Run& poll) {
    size_t added = 0;
    Run run = poll;
    run.records = {};
    const auto finish = [&] {
      if (run.records.empty()) return;
      added += run.records.size();
      runs_.push_back(run);
      std::push_heap(runs_.begin(), runs_.end(), std::greater());
      run.records = {};
    };
    int64_t last_ms = 0;
    for (const RecordView& record : poll.records) {
      const int64_t time_ms = OrderOf(record);
      const bool is_done = (time_ms < done_.order_ms && record.offset < done_.earlier_end) ||
                           (time_ms <= done_.order_ms && record.offset < done_.equal_end);
      const int64_t order_ms = std::max(time_ms, done_.order_ms);
      if (std::exchange(last_ms, order_ms) > order_ms || is_done) finish();
      if (is_done) continue;
      done_.seen_ms = std::max(done_.seen_ms, order_ms);
      if (run.records.empty()) {
        run.order_ms = order_ms;
        run.offset = record.offset;
      }
      run.records = {&record - run.records.size(), run.records.size() + 1};
    }
    finish();
    return added;
  }

  // Restores the heap after its first run has advanced. That run usually stays first, which the
  // standard functions cannot find out in one comparison.
  void SiftDown() {
    for (size_t at = 0, child = 1; child < runs_.size(); at = child, child = 2 * at + 1) {
      if (child + 1 < runs_.size() && runs_[child] > runs_[child + 1]) ++child;
      if (runs_[child] > runs_[at]) return;
      std::swap(runs_[at], runs_[child]);
    }
  }

  void Offer(const Milestone& milestone) {
    constexpr size_t kMilestonesMax = 1024;
    if (std::exchange(offered_, milestone) == milestone) return;
    while (!milestones_.empty() &&
           (milestones_.back().end >= milestone.end || milestones_.size() >= kMilestonesMax))
      milestones_.pop_back();
    milestones_.push_back(milestone);
  }

  // The offset that the consumer must reach before more is known.
  Offset Needed() const {
    return std::max(
        {done_.earlier_end, done_.equal_end, milestones_.empty() ? 0 : milestones_.front().end});
  }

  std::optional<Offset> FirstWaiting() const override {
    std::optional<Offset> first;
    for (const std::vector<Run>* runs : {&runs_, &arrived_}) {
      for (const Run& run : *runs) first = std::min(first.value_or(run.offset), run.offset);
    }
    return first;
  }

  // The slowest writer's records can be behind any number of other records.
  bool MustRead() override {
    const bool is_stuck = IsExhausted();
    if (context().over_budget()) GiveUp(is_stuck ? 0 : offered_.writers);
    return is_stuck && reached_ < Needed();
  }

  // Forgets the records of all polls except the `kept` most urgent. The log still has them.
  void GiveUp(size_t kept) {
    std::sort(runs_.begin(), runs_.end(), [](const Run& a, const Run& b) { return b > a; });
    std::set<Offset> kept_polls;
    std::map<Offset, size_t> places;
    std::vector<Run> runs;
    for (Run& run : runs_) {
      if (kept_polls.size() < kept) kept_polls.insert(run.poll_end);
      if (kept_polls.contains(run.poll_end)) {
        runs.push_back(std::move(run));
        continue;
      }
      const auto [place, is_new] = places.emplace(run.poll_end, runs.size());
      if (is_new) runs.push_back({run.order_ms, run.offset, run.poll_end});
      Run& whole = runs[place->second];
      whole.offset = std::min(whole.offset, run.offset);
      whole.given_up += run.records.size() + run.given_up;
    }
    runs_ = std::move(runs);
    std::make_heap(runs_.begin(), runs_.end(), std::greater());
    polls_read_again_ = 0;
  }

  absl::Status ReadAgain() {
    // Each writer has one poll in use at a time.
    if (++polls_read_again_ > 2 * offered_.writers + 8 && context().over_budget())
      GiveUp(offered_.writers + 1);
    if (runs_.front().owner != nullptr) return absl::OkStatus();
    Run poll = runs_.front();
    INLOG_ASSIGN_OR_RETURN(Records records,
                           context().consumer.Read(name(), {poll.offset, poll.poll_end}));
    std::pop_heap(runs_.begin(), runs_.end(), std::greater());
    runs_.pop_back();
    poll.owner = context().Hold(std::move(records));
    poll.records = *poll.owner;
    const size_t wanted = std::exchange(poll.given_up, 0);
    if (Split(poll) == wanted) return absl::OkStatus();
    // The thread starts again, and its first poll reports the loss.
    return Error(Reason::kOffsetOutOfRange, "records of %s were deleted before they were processed",
                 name().ToString());
  }

  // A stage that reads the history of a table waits until all changes of the same time are there.
  int64_t Margin() const {
    return std::ranges::any_of(context().plan.stages.places,
                               [&](const NodePlace& other) {
                                 return other.stage == place().stage && other.reads_history;
                               })
               ? 1
               : 0;
  }

  Decoder decoder_{spec()};
  const int64_t margin_ms_ = Margin();
  InputProgress done_;
  // The polls that Refresh has not yet sorted.
  std::vector<Run> arrived_;
  // A heap, with the earliest run first.
  std::vector<Run> runs_;
  // The offset after the last sorted record, and the consumer's position, which is past markers.
  Offset sorted_end_ = 0;
  Offset reached_ = 0;
  size_t polls_read_again_ = 0;

  Times watermarks_;
  // Those that are not yet reached, by offset.
  std::deque<Milestone> milestones_;
  Milestone offered_;
  uint64_t version_ = 0;

  RecordView front_;
};

}  // namespace

std::unique_ptr<Input> NewRepartitionInput(InputContext& context, TopicPartition name) {
  return std::make_unique<RepartitionInput>(context, std::move(name));
}

}  // namespace inlog::streams::internal
