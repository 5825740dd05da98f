// Processes that share one directory. They come and go in an order drawn from the seed, and in half
// of the seeds they are killed too.
#include <list>

#include "inlog/testing/simulation.h"
#include "simulation/attaching/roles.h"
#include "simulation/scenario.h"

namespace inlog::scenario {
namespace attaching {
namespace {

using Role = void (*)(const Actor&);

class SharedDirectory {
 public:
  explicit SharedDirectory(uint64_t seed)
      : rng_(internal::Mix(seed) + 2),
        model_(rng_.OneIn(2)),
        sim_({.seed = seed,
              .brokers = rng_.OneIn(4) ? 3 : 1,
              .engine = {.allow_attaching = true},
              .on_failure = [this](const std::string& why) { model_.Require(false, "%s", why); }}) {
    model_.OnFailure([this](const std::string& message) { sim_.Note("FAILURE: " + message); });
  }

  Outcome Play() {
    for (const char* topic : {kInput, kOutput, kResults}) {
      const TopicSpec spec{topic, kPartitions, sim_.engine_options().brokers};
      model_.Ok(sim_.engine().admin().CreateTopic(spec), "CreateTopic");
    }
    const TopicSpec counts{kCounts, 1, sim_.engine_options().brokers, {}, {{"key.index", "true"}}};
    model_.Ok(sim_.engine().admin().CreateTopic(counts), "CreateTopic");
    for (int64_t steps = rng_.Between(6, 14); steps > 0 && !model_.failure(); --steps) {
      Step();
      sim_.RunFor(absl::Milliseconds(rng_.Between(0, rng_.OneIn(3) ? 5 : 300)));
    }
    while (!running_.empty()) End(running_.begin(), /*kill=*/false);
    if (!model_.failure()) Settle();
    while (!running_.empty()) End(running_.begin(), /*kill=*/false);
    sim_.Stop();
    return {model_.failure(), sim_.trace_hash(), sim_.rare_paths()};
  }

 private:
  struct Running {
    testing::Process* process;
    std::shared_ptr<bool> stopping = std::make_shared<bool>(false);
    std::vector<std::shared_ptr<Task>> tasks{};
  };

  void Step() {
    const bool kill = model_.kills() && !rng_.OneIn(3);
    if (running_.size() < 2 || (running_.size() < 4 && rng_.OneIn(2))) {
      std::vector<Role> roles;
      for (const Role role : {Write, ReadInGroup, ReadAlone, Copy, WorkOnJobs, CountByKey}) {
        if (!rng_.OneIn(3)) roles.push_back(role);
      }
      Start(roles);
    } else if (sim_.alive() && rng_.OneIn(2)) {
      kill ? sim_.KillProcess() : sim_.Stop();
    } else if (kill && rng_.OneIn(10)) {
      sim_.PowerCut();
      while (!running_.empty()) End(running_.begin(), /*kill=*/true);
    } else {
      // The oldest process is the most likely to hold the directory.
      const uint64_t which = rng_.OneIn(2) ? 0 : rng_.Below(running_.size());
      End(std::next(running_.begin(), static_cast<int64_t>(which)), kill);
    }
  }

  void Start(const std::vector<Role>& roles) {
    const absl::StatusOr<testing::Process*> process =
        sim_.OpenOrAttach({.hands_over = !rng_.OneIn(3)});
    if (!model_.Require(process.ok(), "OpenOrAttach gave %s", process.status().ToString())) return;
    Running& running = running_.emplace_back(Running{*process});
    for (const Role role : roles) {
      const Actor actor{running.process->engine(), model_, rng_, running.stopping, ++actors_};
      running.tasks.push_back(running.process->Spawn([role, actor] { role(actor); }));
    }
  }

  void End(std::list<Running>::iterator running, bool kill) {
    if (!kill) {
      *running->stopping = true;
      for (const std::shared_ptr<Task>& task : running->tasks) task->Join();
      model_.Ok(running->process->engine().Close(), "Close");
    }
    running->process->Kill();
    running_.erase(running);
  }

  std::vector<Records> ReadTopic(Consumer& consumer, const char* topic) {
    std::vector<Records> partitions;
    for (int32_t partition = 0; partition < kPartitions; ++partition) {
      const Result<Records> records = consumer.Read({topic, partition}, {0, INT64_MAX});
      model_.Require(records.ok(), "Read gave %s", records.status().ToString());
      partitions.push_back(records.ok() ? *records : Records());
    }
    return partitions;
  }

  // Lets one last process finish the work, and checks the result.
  void Settle() {
    Start({ReadInGroup, Copy, WorkOnJobs});
    if (running_.empty()) return;
    const auto consumer = running_.front().process->engine().NewConsumer();
    if (!model_.Require(consumer.ok(), "NewConsumer gave %s", consumer.status().ToString())) return;
    const auto count = [](const std::vector<Records>& partitions) {
      size_t records = 0;
      for (const Records& partition : partitions) records += partition.size();
      return records;
    };
    const std::vector<Records> input = ReadTopic(**consumer, kInput);
    const Instant deadline = sim_.Now() + absl::Minutes(2);
    while (model_.delivered() < count(input) ||
           count(ReadTopic(**consumer, kOutput)) < count(input) ||
           count(ReadTopic(**consumer, kResults)) < count(input)) {
      if (model_.failure() || !model_.Require(sim_.Now() < deadline, "the groups make no progress"))
        return;
      sim_.RunFor(absl::Milliseconds(500));
    }
    model_.Audit(input, ReadTopic(**consumer, kOutput));
    model_.AuditResults(input, ReadTopic(**consumer, kResults));
  }

  internal::Rng rng_;
  Model model_;
  int actors_ = 0;
  testing::Simulation sim_;
  std::list<Running> running_;
};

}  // namespace
}  // namespace attaching

Outcome PlaySharedDirectory(uint64_t seed) { return attaching::SharedDirectory(seed).Play(); }

}  // namespace inlog::scenario
