#include "bench/trial.h"

#include <malloc.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "bench/machine.h"
#include "bench/measurement.h"
#include "bench/reader.h"
#include "bench/thread_group.h"
#include "bench/writer.h"
#include "cli/interrupt.h"
#include "cli/progress.h"
#include "inlog/status.h"
#include "inlog/status_macros.h"

namespace inlog::load {
namespace {

constexpr int64_t kTickNs = 25'000'000;
constexpr size_t kMomentsMax = 400;
constexpr int64_t kJoinPatienceNs = 120'000'000'000;

std::string GroupName(const Workload& workload, int32_t group) {
  return absl::StrFormat("%s-%d", workload.topic.name, group + 1);
}

// Runs one workload with Writers and Readers, each on its own thread, and measures it.
class Trial {
 public:
  Trial(Cluster& cluster, const Workload& workload, const TrialOptions& options)
      : cluster_(cluster),
        workload_(workload),
        options_(options),
        noise_(MakeNoise(workload)),
        run_state_(workload.groups),
        bar_(options.label, cli::ProgressBar::Unit::kItems) {}

  absl::StatusOr<Measurement> Run() {
    INLOG_RETURN_IF_ERROR(FormGroups());
    INLOG_RETURN_IF_ERROR(PrimeWriters());
    if (workload_.replay) INLOG_RETURN_IF_ERROR(reading_.Join());
    malloc_trim(0);  // Do not count memory that an earlier run has freed.

    const int64_t cpu_before_ns = CpuTimeNs();
    INLOG_RETURN_IF_ERROR(Write());
    INLOG_RETURN_IF_ERROR(Sync());
    const int64_t reading_from_ns = workload_.replay ? run_state_.NowNs() : start_ns_;
    if (workload_.replay) StartReaders();
    INLOG_RETURN_IF_ERROR(Drain());
    measured_.cpu_ns = CpuTimeNs() - cpu_before_ns;
    measured_.elapsed_ns = run_state_.NowNs() - start_ns_;

    INLOG_RETURN_IF_ERROR(reading_.Join());
    measured_.consumed.resize(run_state_.groups.size());
    for (Reader& reader : readers_) {
      measured_.consumed[reader.group()].Merge(reader.tally());
      measured_.end_to_end.Merge(reader.latency());
      measured_.reading_ns = std::max(measured_.reading_ns, reader.end_ns() - reading_from_ns);
      INLOG_RETURN_IF_ERROR(reader.Close());
    }
    INLOG_RETURN_IF_ERROR(MeasureDisk());
    return measured_;
  }

 private:
  // A rebalance during the run would hand out records twice, so the groups settle first.
  absl::Status FormGroups() {
    for (int32_t group = 0; group < workload_.groups; ++group) {
      const ConsumerOptions options{.group = GroupName(workload_, group),
                                    .auto_commit = workload_.commits == Commits::kAutomatic,
                                    .max_poll_records = static_cast<size_t>(workload_.poll_records),
                                    .max_poll_interval = absl::Hours(24)};
      for (int32_t member = 0; member < workload_.consumers; ++member) {
        INLOG_ASSIGN_OR_RETURN(std::unique_ptr<Consumer> consumer, cluster_.NewConsumer(options));
        readers_.emplace_back(workload_, static_cast<size_t>(group), std::move(consumer),
                              run_state_);
        INLOG_RETURN_IF_ERROR(readers_.back().Subscribe());
      }
    }
    StartReaders();
    return AwaitSetUp("the groups did not settle", [&] {
      const int64_t partitions = workload_.topic.partitions;
      const int64_t members = workload_.consumers;
      int64_t all = 0;
      for (const Reader& reader : readers_) {
        const int64_t held = reader.partitions_held();
        if (held < partitions / members || held > (partitions + members - 1) / members)
          return false;
        all += held;
      }
      return all == partitions * workload_.groups;
    });
  }

  absl::Status PrimeWriters() {
    std::shared_ptr<Producer> producer;
    int64_t primers = 0;
    for (int32_t index = 0; index < workload_.producers; ++index) {
      ProducerOptions options = workload_.producer;
      if (workload_.transaction_records) {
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
    return AwaitSetUp("the first records did not reach every group", [&] {
      return std::ranges::all_of(run_state_.groups, [&](const RunState::Group& group) {
        return group.primers >= primers;
      });
    });
  }

  void StartReaders() {
    for (Reader& reader : readers_) {
      reading_.Start([&reader](const std::atomic<bool>& stop) { return reader.Run(stop); });
    }
  }

  absl::Status AwaitSetUp(const char* failure, const std::function<bool()>& ready) {
    const int64_t deadline_ns = run_state_.NowNs() + kJoinPatienceNs;
    while (!ready()) {
      INLOG_RETURN_IF_ERROR(CheckRunning());
      if (run_state_.NowNs() > deadline_ns) return absl::DeadlineExceededError(failure);
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return absl::OkStatus();
  }

  absl::Status Write() {
    const bool local = !options_.directory.empty();
    const uint64_t free_bytes_min = local ? FreeBytes(options_.directory) / 2 : 0;
    // Leaves the threads time to start.
    start_ns_ = run_state_.NowNs() + 1'000'000 + int64_t{200'000} * workload_.producers;
    for (Writer& writer : writers_) {
      working_.Start([this, &writer](const auto& stop) { return writer.Run(start_ns_, stop); });
    }
    const int64_t duration_ns = absl::ToInt64Nanoseconds(workload_.duration);
    for (int64_t left_ns = duration_ns; !working_.Await(
             std::chrono::nanoseconds(left_ns > 0 ? std::min(left_ns, kTickNs) : kTickNs));) {
      left_ns = duration_ns - std::max<int64_t>(run_state_.NowNs() - start_ns_, 0);
      if (local && FreeBytes(options_.directory) < free_bytes_min) measured_.ran_out_of_disk = true;
      if (left_ns <= 0 || measured_.ran_out_of_disk) working_.Stop();
      INLOG_RETURN_IF_ERROR(Observe());
    }
    INLOG_RETURN_IF_ERROR(working_.Join());
    for (const Writer& writer : writers_) {
      measured_.produced.Merge(writer.tally());
      measured_.ack.Merge(writer.latency());
      measured_.writing_ns = std::max(measured_.writing_ns, writer.end_ns() - start_ns_);
    }
    return absl::OkStatus();
  }

  absl::Status Sync() {
    if (workload_.topic.durability == Durability::kPowerLoss) {
      measured_.synced_ns = measured_.writing_ns;
    } else if (!options_.directory.empty()) {
      working_.Start([this](const auto& /*stop*/) {
        INLOG_RETURN_IF_ERROR(SyncSegments(options_.directory));
        measured_.synced_ns = run_state_.NowNs() - start_ns_;
        return absl::OkStatus();
      });
      while (!working_.Await(std::chrono::nanoseconds(kTickNs))) INLOG_RETURN_IF_ERROR(Observe());
    }
    return working_.Join();
  }

  // Waits for the consumers. Gives up without an error: the tallies then show what is missing.
  absl::Status Drain() {
    int64_t consumed = -1;
    int64_t progress_ns = 0;
    while (run_state_.Consumed() < measured_.produced.records) {
      const int64_t before = std::exchange(consumed, run_state_.Consumed());
      if (consumed != before) progress_ns = run_state_.NowNs();
      if (absl::Nanoseconds(run_state_.NowNs() - progress_ns) > options_.patience) break;
      INLOG_RETURN_IF_ERROR(Observe());
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    AddMoment();
    return absl::OkStatus();
  }

  absl::Status MeasureDisk() {
    if (options_.directory.empty()) return absl::OkStatus();
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic,
                           cluster_.admin().DescribeTopic(workload_.topic.name));
    uint64_t bytes = 0;
    for (const PartitionDescription& partition : topic.partitions) bytes += partition.size_bytes;
    measured_.disk_bytes = static_cast<int64_t>(bytes) * topic.replication_factor;
    return absl::OkStatus();
  }

  absl::Status CheckRunning() {
    if (cli::Interrupted()) return absl::CancelledError("interrupted");
    return reading_.failed() ? reading_.Join() : absl::OkStatus();
  }

  absl::Status Observe() {
    const std::vector<Moment>& timeline = measured_.timeline;
    const int64_t last_ns = timeline.empty() ? 0 : timeline.back().time_ns;
    if (run_state_.NowNs() - start_ns_ - last_ns >= moment_every_ns_) AddMoment();
    bar_.Update(static_cast<uint64_t>(run_state_.Consumed()),
                static_cast<uint64_t>(run_state_.produced));
    return CheckRunning();
  }

  // When the timeline is full, drops every other moment, and then records half as often.
  void AddMoment() {
    std::vector<Moment>& timeline = measured_.timeline;
    if (timeline.size() == kMomentsMax) {
      for (size_t i = 0; i < kMomentsMax / 2; ++i) timeline[i] = timeline[2 * i + 1];
      timeline.resize(kMomentsMax / 2);
      moment_every_ns_ *= 2;
    }
    timeline.push_back(
        {run_state_.NowNs() - start_ns_, run_state_.produced, run_state_.Consumed()});
    measured_.memory_bytes = std::max(measured_.memory_bytes, AnonymousMemoryBytes());
  }

  Cluster& cluster_;
  const Workload& workload_;
  const TrialOptions& options_;
  const std::string noise_;
  RunState run_state_;
  cli::ProgressBar bar_;
  Measurement measured_;
  int64_t start_ns_ = 0;
  int64_t moment_every_ns_ = 2 * kTickNs;
  std::deque<Writer> writers_;
  std::deque<Reader> readers_;
  // Declared last, so that their threads end before the members that they use are destroyed.
  ThreadGroup reading_;
  ThreadGroup working_;
};

}  // namespace

absl::StatusOr<Result> RunTrial(Cluster& cluster, Workload workload, const TrialOptions& options) {
  Admin& admin = cluster.admin();
  workload.topic.name = absl::StrFormat("inlog-bench-%016x", cluster.runtime().Random());
  INLOG_RETURN_IF_ERROR(admin.CreateTopic(workload.topic));
  absl::Cleanup delete_topic = [&] { admin.DeleteTopic(workload.topic.name).IgnoreError(); };
  const absl::StatusOr<Measurement> measured = Trial(cluster, workload, options).Run();
  // A group that never committed is gone already.
  for (int32_t group = 0; group < workload.groups; ++group) {
    if (ReasonOf(admin.DeleteGroup(GroupName(workload, group))) == Reason::kTimedOut) break;
  }
  INLOG_RETURN_IF_ERROR(measured.status());
  std::move(delete_topic).Cancel();
  INLOG_RETURN_IF_ERROR(admin.DeleteTopic(workload.topic.name));
  return Summarize(workload, *measured);
}

}  // namespace inlog::load
