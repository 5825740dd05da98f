// A few processes in turn open the engine, check what survived, work under faults and end in one of
// many ways. A last one meets no fault, and must get all the work done.
#include "simulation/scenario.h"

#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

using testing::DiskOp;
using testing::Unsynced;

class Scenario {
 public:
  explicit Scenario(uint64_t seed) : run_(seed) {
    testing::SimulationOptions options{.seed = seed};
    options.engine.sync_interval = absl::Milliseconds(run_.OneOf({3, 20, 200}));
    for (const auto& make : kFeatures) features_.emplace_back(make(run_))->Configure(options);
    run_.Begin(std::move(options));
  }

  Outcome Play() {
    sim().Stop();
    // So that faults can strike the directory's creation too.
    if (rng().OneIn(4)) run_.Ok(sim().disk().Remove(sim().engine_options().directory), "Remove");
    for (int64_t left = rng().Between(2, 6); left > 0 && !run_.failure(); --left) {
      const bool recovered = Open(/*with_faults=*/true);
      if (recovered) Work();
      End(recovered);
    }
    if (!run_.failure()) Settle();
    run_.weather().closing = true;
    sim().Stop();
    return {run_.failure(), sim().trace_hash(), run_.rare_paths()};
  }

 private:
  testing::Simulation& sim() { return run_.sim(); }
  Rng& rng() { return run_.rng(); }

  // Returns whether the engine opened and every feature recovered.
  bool Open(bool with_faults) {
    sim().disk().Heal();
    run_.BeginProcess();
    for (const auto& feature : features_) feature->BeforeOpen();
    if (with_faults && rng().OneIn(3)) {
      AimCrashAtDisk(run_.OneOf({8, 30, 80}));
    } else if (with_faults && rng().OneIn(6)) {
      // Leaves the next recovery with changes that are only in the cache.
      sim().KillProcessAt({.suffix = ".log", .op = DiskOp::kSync, .skip = rng().Between(0, 2)});
    }
    if (with_faults && rng().OneIn(8)) {
      run_.weather().disk_fails = true;
      const DiskOp op = run_.OneOf({DiskOp::kRead, DiskOp::kWrite, DiskOp::kSync});
      sim().disk().Fail({.op = op, .skip = rng().Between(0, 20)}, 1);
    } else if (with_faults && rng().OneIn(16)) {
      run_.weather().disk_full = true;
      sim().disk().Fill({}, rng().Below(2000));
    }
    if (!run_.Ok(sim().TryReopen(), "Open")) {
      run_.RarePath("recovery interrupted");
      return false;
    }
    for (const auto& feature : features_) {
      if (!run_.Ok(feature->Recover(), "recovery") || run_.failure()) return false;
    }
    return true;
  }

  void Work() {
    std::vector<Fault> faults;
    for (const auto& feature : features_) {
      feature->Start();
      for (Fault& fault : feature->Faults()) faults.push_back(std::move(fault));
    }
    for (int64_t left = rng().Between(0, run_.brokers() > 1 ? 6 : 4); left > 0; --left) {
      sim().RunFor(run_.DrawPause(absl::Milliseconds(40)));
      if (sim().alive()) run_.Pick(faults)();
    }
    sim().RunFor(rng().OneIn(8) ? absl::Seconds(1) : run_.DrawPause(absl::Milliseconds(60)));
    const Weather& weather = run_.weather();
    if (sim().alive() && !weather.disk_fails && !weather.disk_full && !weather.disk_slow &&
        !weather.broker_failed) {
      run_.logs().SyncedBefore(sim().Now() + -run_.SyncLagMax());
      if (!weather.damaged) run_.Ok(sim().engine().Health(), "Health");
    }
  }

  void End(bool recovered) {
    if (sim().alive()) {
      const uint64_t how = rng().Below(6);
      if (how == 0) {
        if (rng().OneIn(2)) AimCrashAtDisk(30);
        Close(recovered);
      } else if (how <= 3) {
        how == 1 ? AimCrashAtStep() : AimCrashAtDisk(30);
        sim().RunFor(absl::Milliseconds(30));
      }
    }
    if (aimed_power_cut_ && !sim().alive()) run_.logs().PowerMayHaveBeenCut();
    aimed_power_cut_ = false;
    sim().KillProcess();
    sim().Stop();
    if (rng().OneIn(2)) {
      sim().PowerCut(rng().OneIn(6) ? Unsynced::kLost : Unsynced::kTorn);
      run_.logs().PowerMayHaveBeenCut();
    }
  }

  void Close(bool recovered) {
    run_.weather().closing = true;
    const Instant before = sim().Now();
    if (!run_.Ok(sim().engine().Close(), "Close") || !recovered) return;
    // Close answers only for the brokers that are running.
    const Weather& weather = run_.weather();
    if (run_.brokers() > 1 && (weather.broker_failed || weather.disk_fails || weather.disk_full))
      return;
    run_.logs().SyncedBefore(before);
  }

  void AimCrashAtDisk(int64_t skip_max) {
    testing::DiskPoint point{.op = DiskOp::kChange, .skip = rng().Between(0, skip_max)};
    if (rng().OneIn(4)) point = {.suffix = ".log", .op = DiskOp::kWrite, .skip = point.skip / 8};
    DrawPowerCut() ? sim().PowerCutAt(point) : sim().KillProcessAt(point);
  }

  void AimCrashAtStep() {
    const testing::StepPoint point{.skip = rng().Between(0, 30)};
    DrawPowerCut() ? sim().PowerCutAtStep(point) : sim().KillProcessAtStep(point);
  }

  bool DrawPowerCut() {
    const bool cut = rng().OneIn(2);
    aimed_power_cut_ |= cut;
    return cut;
  }

  void Settle() {
    if (!run_.Require(Open(/*with_faults=*/false), "the engine does not recover")) return;
    for (const auto& feature : features_) feature->Start();
    // A job for later waits until a clock that was set back has caught up.
    const Instant deadline =
        sim().Now() + absl::Seconds(20) + (run_.latest_wall_time() - sim().WallTime());
    while (const std::optional<std::string> work = Unfinished()) {
      if (run_.failure() || !run_.Require(sim().Now() < deadline, "no progress: %s", *work)) return;
      sim().RunFor(absl::Milliseconds(50));
    }
    if (!run_.weather().broker_failed && !run_.weather().damaged)
      run_.Ok(sim().engine().Health(), "Health");
    Close(/*recovered=*/true);
    sim().PowerCut();
    sim().Stop();
    run_.logs().PowerMayHaveBeenCut();
    if (!run_.Require(Open(/*with_faults=*/false), "the engine does not reopen")) return;
    for (const auto& feature : features_) feature->Finish();
  }

  std::optional<std::string> Unfinished() {
    for (const auto& feature : features_) {
      if (std::optional<std::string> work = feature->Unfinished()) return work;
    }
    return std::nullopt;
  }

  Run run_;
  std::vector<std::unique_ptr<Feature>> features_;
  bool aimed_power_cut_ = false;
};

}  // namespace

Outcome Play(uint64_t seed) {
  Outcome outcome = Scenario(seed).Play();
  if (outcome.failure || seed % 3 != 0) return outcome;
  const Outcome shared = PlaySharedDirectory(seed);
  outcome.failure = shared.failure;
  outcome.trace_hash ^= shared.trace_hash;
  for (const auto& [name, count] : shared.rare_paths) outcome.rare_paths[name] += count;
  return outcome;
}

}  // namespace inlog::scenario
