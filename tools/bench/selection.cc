#include "bench/selection.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "bench/flag_values.h"
#include "bench/kafka_properties.h"
#include "bench/workload_file.h"

namespace inlog::load {
namespace {

absl::Status CheckPlan(const Plan& plan, bool for_kafka) {
  INLOG_RETURN_IF_ERROR(plan.Check());
  return cli::FirstMistake({{for_kafka && (plan.workload.share_groups || plan.workload.key_index),
                             "--share-groups and --key-index do not work on Kafka"}});
}

}  // namespace

std::vector<cli::Flag> Selection::flags() {
  return cli::Joined(
      {{"--workloads", "FILE", &file_, "Run the workloads of a file, 'NAME: FLAGS' a line"},
       {"--workload", "NAME", &names_,
        "Only this of the file or the standard set; may be repeated"}},
      given_.flags());
}

absl::Status Selection::Prepare(bool for_kafka) {
  for_kafka_ = for_kafka;
  INLOG_RETURN_IF_ERROR(TurnPropertiesIntoFlags(given_.workload));
  if (file_) return absl::OkStatus();
  if (!names_.empty()) return Choose(StandardSet(/*for_kafka=*/false));
  INLOG_RETURN_IF_ERROR(CheckPlan(given_, for_kafka));
  if (SpellFlags(given_.workload.flags()).empty()) return Choose(StandardSet(for_kafka));
  chosen_ = {given_};
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Plan>> Selection::Resolve() {
  if (file_) {
    INLOG_ASSIGN_OR_RETURN(std::vector<Plan> known, ReadWorkloadFile(*file_));
    INLOG_RETURN_IF_ERROR(Choose(std::move(known)));
  }
  // Find a later plan's mistake now. The payloads are not kept, because they would count as memory
  // of the other workloads.
  for (size_t i = 1; i < chosen_.size(); ++i) {
    INLOG_ASSIGN_OR_RETURN(const Workload workload, chosen_[i].Resolve());
    // Kafka has topic settings that inlog does not know.
    if (!for_kafka_) INLOG_RETURN_IF_ERROR(ValidateTopicSpec(workload.topic));
  }
  return chosen_;
}

absl::Status Selection::Choose(std::vector<Plan> known) {
  const std::string source = file_.value_or("the standard set");
  for (const std::string& name : names_) {
    if (std::ranges::count(known, name, &Plan::name) > 0) continue;
    const auto append_name = [](std::string* out, const Plan& plan) { *out += plan.name; };
    return cli::Invalid("%s has no workload '%s'; it has %s", source, name,
                        absl::StrJoin(known, ", ", append_name));
  }
  std::erase_if(known, [&](const Plan& plan) {
    return !names_.empty() && std::ranges::count(names_, plan.name) == 0;
  });
  for (Plan& plan : known) {
    // Each pair is one choice, so a flag of the command line replaces both.
    if (given_.method.duration || given_.method.records) {
      plan.method.duration.reset();
      plan.method.records.reset();
    }
    if (given_.method.warmup || given_.method.warmup_records) {
      plan.method.warmup.reset();
      plan.method.warmup_records.reset();
    }
    OverlayFlags(given_.flags(), plan.flags());
    if (const absl::Status checked = CheckPlan(plan, for_kafka_); !checked.ok()) {
      return cli::Invalid("workload '%s' of %s: %s", plan.name, source, checked.message());
    }
  }
  chosen_ = std::move(known);
  return absl::OkStatus();
}

}  // namespace inlog::load
