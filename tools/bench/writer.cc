#include "bench/writer.h"

#include <sys/prctl.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "inlog/status_macros.h"

namespace inlog::load {
namespace {

// At full speed, timing every call would take a third of the time. One is timed about this often.
constexpr int64_t kSampleEveryNs = 10'000;
// Waking takes some tens of microseconds, which must not count as the log's latency.
constexpr int64_t kSpinNs = 80'000;
constexpr int64_t kSleepMaxNs = 50'000'000;

int64_t ShareOf(int64_t records, int32_t producers, int32_t index) {
  return records / producers + (index < records % producers);
}

void WaitUntil(const RunState& run_state, int64_t due_ns, const std::atomic<bool>& stop) {
  for (int64_t left = 0; (left = due_ns - run_state.NowNs()) > 0 && !stop;) {
    // Not a yield, which on a busy machine gives the processor away for milliseconds.
    if (left <= kSpinNs) continue;
    std::this_thread::sleep_for(std::chrono::nanoseconds(std::min(left - kSpinNs, kSleepMaxNs)));
  }
}

}  // namespace

Writer::Writer(const Workload& workload, int32_t index, std::shared_ptr<Producer> producer,
               std::string_view noise, RunState& run_state)
    : workload_(workload),
      index_(index),
      producer_(std::move(producer)),
      run_state_(run_state),
      source_(workload, noise, index),
      random_(SeedOf(index, Draw::kSamples)),
      latency_(run_state.ack_feeds.emplace_back()) {}

absl::StatusOr<int64_t> Writer::Prime() {
  const int32_t all = workload_.all_partitions();
  if (workload_.transactional()) INLOG_RETURN_IF_ERROR(producer_->BeginTransaction());
  int64_t count = 0;
  for (int32_t i = index_ % all; i < all; i += workload_.producers) {
    const std::string& topic = workload_.topic_names[static_cast<size_t>(i % workload_.topics())];
    INLOG_RETURN_IF_ERROR(
        producer_->Send({.topic = topic, .partition = i / workload_.topics(), .key = "primer"}));
    ++count;
  }
  INLOG_RETURN_IF_ERROR(workload_.transactional() ? producer_->CommitTransaction()
                                                  : producer_->Flush());
  return count;
}

absl::Status Writer::Run(const Schedule& schedule, const std::atomic<bool>& stop) {
  prctl(PR_SET_TIMERSLACK, 1UL);
  quota_ = INT64_MAX;
  if (schedule.records) {
    quota_ = tally_.records + std::min(ShareOf(*schedule.records, workload_.producers, index_),
                                       quota_ - tally_.records);
  }
  absl::Status status = WriteAll(schedule, stop);
  if (status.ok() && uncommitted_ > 0) status = Commit();
  status.Update(producer_->Flush());
  end_ns_ = run_state_.NowNs();
  Publish();
  return status;
}

absl::Status Writer::WriteAll(const Schedule& schedule, const std::atomic<bool>& stop) {
  const int64_t start_ns = schedule.start_ns;
  const int64_t first = tally_.records;
  WaitUntil(run_state_, start_ns, stop);
  Stamp stamp{.due_ns = start_ns};
  while (tally_.records < quota_) {
    // An open transaction holds back the consumers, so waiting for them in one could never end.
    while (schedule.max_lag && uncommitted_ == 0 && !stop &&
           run_state_.produced - run_state_.Consumed() > *schedule.max_lag) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    if (schedule.rate) {
      // The schedule does not slip, so a stall counts against every record that it holds up.
      const auto before =
          static_cast<double>((tally_.records - first) * workload_.producers +
                              int64_t{index_} * workload_.append_records.value_or(1));
      const double after_ns = before * 1e9 / static_cast<double>(*schedule.rate);
      stamp.due_ns = start_ns + static_cast<int64_t>(std::min(after_ns, 1e16));
      WaitUntil(run_state_, stamp.due_ns, stop);
    } else {
      const int64_t now_ns = run_state_.NowNs();
      stamp = {now_ns,
               tally_.records == first ? 1 : ChooseWeight(stamp.weight, now_ns - stamp.due_ns)};
    }
    if (stop) break;
    INLOG_RETURN_IF_ERROR(Write(&stamp));
    for (int64_t i = 1; i < stamp.weight && tally_.records < quota_; ++i) {
      INLOG_RETURN_IF_ERROR(Write(nullptr));
    }
    if (workload_.transaction_duration && uncommitted_ > 0 &&
        absl::Nanoseconds(run_state_.NowNs() - transaction_start_ns_) >=
            *workload_.transaction_duration) {
      INLOG_RETURN_IF_ERROR(Commit());
    }
    Publish();
  }
  return absl::OkStatus();
}

// The weight is random, so that samples do not line up with pages or batches.
int64_t Writer::ChooseWeight(int64_t last_weight, int64_t last_took_ns) {
  const int64_t mean = std::clamp<int64_t>(kSampleEveryNs * last_weight / (last_took_ns + 1), 1,
                                           Stamp::kWeightMax / 2);
  return 1 + static_cast<int64_t>(random_.Next() >> 1) % (2 * mean - 1);
}

absl::Status Writer::Write(const Stamp* stamp) {
  const bool transactional = workload_.transactional();
  int64_t count = std::min<int64_t>(workload_.append_records.value_or(1), quota_ - tally_.records);
  if (transactional) {
    if (uncommitted_ == 0) {
      transaction_start_ns_ = run_state_.NowNs();
      INLOG_RETURN_IF_ERROR(producer_->BeginTransaction());
    }
    if (workload_.transaction_records) {
      count = std::min(count, *workload_.transaction_records - uncommitted_);
    }
    uncommitted_ += count;
  }
  const std::span<const Record> records = source_.Next(static_cast<size_t>(count), stamp);
  for (const Record& record : records) tally_.Add(record);

  // A transaction's records are acknowledged by its commit.
  if (transactional && stamp != nullptr) uncommitted_stamps_.push_back(*std::exchange(stamp, {}));
  if (workload_.append_records) {
    INLOG_RETURN_IF_ERROR(Append(records));
    if (stamp != nullptr) Acknowledge(*stamp);
  } else if (stamp == nullptr) {
    INLOG_RETURN_IF_ERROR(producer_->Send(records.front()));
  } else {
    // Flush reports a failure.
    INLOG_RETURN_IF_ERROR(producer_->Send(
        records.front(), [this, sent = *stamp](const auto& /*result*/) { Acknowledge(sent); }));
  }
  return uncommitted_ == workload_.transaction_records ? Commit() : absl::OkStatus();
}

absl::Status Writer::Append(std::span<const Record> records) {
  if (!workload_.conditional) return producer_->AppendBatch(records).status();
  Offset& last = key_offsets_.try_emplace(source_.key_number(), kNoRecord).first->second;
  INLOG_ASSIGN_OR_RETURN(const Receipt receipt,
                         producer_->AppendBatch(records, {.expected_key_offset = last}));
  last = receipt.offset + std::ssize(records) - 1;
  return absl::OkStatus();
}

absl::Status Writer::Commit() {
  INLOG_RETURN_IF_ERROR(producer_->CommitTransaction());
  for (const Stamp& stamp : uncommitted_stamps_) Acknowledge(stamp);
  uncommitted_stamps_.clear();
  uncommitted_ = 0;
  committed_ = tally_;
  return absl::OkStatus();
}

void Writer::Publish() {
  const Tally& visible = uncommitted_ > 0 ? committed_ : tally_;
  const Tally more = visible.Since(std::exchange(published_, visible));
  run_state_.produced += more.records;
  run_state_.produced_bytes += more.bytes;
}

}  // namespace inlog::load
