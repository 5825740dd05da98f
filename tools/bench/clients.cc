#include "bench/clients.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_format.h"
#include "inlog/status_macros.h"

namespace inlog::load {
namespace {

constexpr int64_t kSetUpPatienceNs = 120'000'000'000;

}  // namespace

Clients::Clients(Cluster& cluster, const Workload& workload, RunState& run_state)
    : cluster_(cluster), workload_(workload), run_state_(run_state), noise_(MakeNoise(workload)) {}

absl::Status Clients::SetUp(Watcher& watcher) {
  for (int32_t index = 0; index < workload_.key_readers; ++index) {
    key_readers_.emplace_back(cluster_, workload_, index, run_state_);
  }
  INLOG_RETURN_IF_ERROR(FormGroups(watcher));
  return PrimeWriters(watcher);
}

// A rebalance during the run would hand out records twice, so the groups settle first.
absl::Status Clients::FormGroups(Watcher& watcher) {
  const auto join = workload_.share_groups ? JoinShareGroup : JoinConsumerGroup;
  for (size_t group = 0; group < run_state_.groups.size(); ++group) {
    for (int32_t member = 0; member < workload_.consumers; ++member) {
      INLOG_ASSIGN_OR_RETURN(std::unique_ptr<Reader> reader,
                             join(cluster_, workload_, group, run_state_));
      readers_.push_back(std::move(reader));
    }
  }
  StartReaders();
  return Await(watcher, "the groups did not settle",
               [&] { return workload_.share_groups || GroupsHaveSettled(); });
}

bool Clients::GroupsHaveSettled() const {
  const int64_t partitions = workload_.all_partitions();
  const int64_t members = workload_.consumers;
  int64_t all = 0;
  for (const std::unique_ptr<Reader>& reader : readers_) {
    const int64_t held = reader->partitions_held();
    if (held < partitions / members || held > (partitions + members - 1) / members) return false;
    all += held;
  }
  return all == partitions * workload_.groups;
}

absl::Status Clients::PrimeWriters(Watcher& watcher) {
  std::shared_ptr<Producer> producer;
  int64_t primers = 0;
  for (int32_t index = 0; index < workload_.producers; ++index) {
    ProducerOptions options = workload_.producer;
    if (workload_.transactional()) {
      options.transactional_id = absl::StrFormat("%s-%d", workload_.topic.name, index + 1);
      options.transaction_timeout = absl::Minutes(15);  // The most that Kafka allows.
    }
    if (index == 0 || !workload_.share_producer) {
      INLOG_ASSIGN_OR_RETURN(producer, cluster_.NewProducer(options));
    }
    INLOG_ASSIGN_OR_RETURN(
        const int64_t count,
        writers_.emplace_back(workload_, index, producer, noise_, run_state_).Prime());
    primers += count;
  }
  return Await(watcher, "the first records did not reach every group", [&] {
    return std::ranges::all_of(
        run_state_.groups, [&](const RunState::Group& group) { return group.primers >= primers; });
  });
}

absl::Status Clients::Await(Watcher& watcher, const char* failure,
                            const std::function<bool()>& ready) {
  const int64_t deadline_ns = run_state_.NowNs() + kSetUpPatienceNs;
  while (!ready()) {
    if (watcher.Interrupted()) return absl::CancelledError("interrupted");
    INLOG_RETURN_IF_ERROR(CheckReaders());
    if (run_state_.NowNs() > deadline_ns) return absl::DeadlineExceededError(failure);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return absl::OkStatus();
}

void Clients::StartReaders() {
  // A record that was written while the readers were held back says nothing about latency.
  const int64_t timed_from_ns = run_state_.NowNs();
  for (const std::unique_ptr<Reader>& reader : readers_) {
    reading_.Start(
        [&reader, timed_from_ns](const auto& stop) { return reader->Run(timed_from_ns, stop); });
  }
}

absl::Status Clients::StopReaders() {
  reading_.Stop();
  for (const std::unique_ptr<Reader>& reader : readers_) reader->Wake();
  return reading_.Join();
}

void Clients::StartKeyReaders() {
  for (KeyReader& reader : key_readers_) {
    looking_up_.Start([&reader](const auto& stop) { return reader.Run(stop); });
  }
}

absl::Status Clients::CheckReaders() {
  if (reading_.failed()) return reading_.Join();
  return looking_up_.failed() ? looking_up_.Join() : absl::OkStatus();
}

void Clients::StartWriters(const Schedule& schedule) {
  for (Writer& writer : writers_) {
    writing_.Start([&writer, schedule](const auto& stop) { return writer.Run(schedule, stop); });
  }
}

}  // namespace inlog::load
