#include "streams/progress.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "streams/application_state.h"
#include "streams/manifest.h"

namespace inlog::streams::internal {
namespace {

// Other instances do not notify this one of their commits.
constexpr absl::Duration kSurveyInterval = absl::Milliseconds(100);

template <typename Progress>
auto NumbersOf(Progress& progress) {
  return std::array{&progress.stream_time_ms,
                    &progress.punctuated_ms,
                    &progress.watermarks.general_ms,
                    &progress.watermarks.own_ms,
                    &progress.clocks.general_ms,
                    &progress.clocks.own_ms,
                    &progress.done_ms,
                    &progress.seen_ms,
                    &progress.order_ms,
                    &progress.earlier_end,
                    &progress.equal_end,
                    &progress.unordered_end,
                    &progress.clock_epoch,
                    &progress.lookups.looked_up_ms,
                    &progress.lookups.deleted_ms};
}

// What the task of one input partition has committed.
struct Promise {
  const NodePlace* source;
  Times watermarks;
  size_t partitions;
};

// The watermarks that all writers of a sink's topic have reached. `idle` applies if there are none.
Milestone Slowest(const std::vector<Promise>& promises, const NodePlace& sink, Times idle) {
  Milestone slowest{.watermarks = idle};
  for (const Promise& promise : promises) {
    if (promise.source->stage != sink.stage) continue;
    Times& least = slowest.watermarks;
    least.general_ms = std::min(least.general_ms, promise.watermarks.general_ms);
    if (!sink.is_timed()) least.own_ms = least.general_ms;
    if (sink.is_timed() && promise.source->timeline == sink.timeline)
      least.own_ms = std::min(least.own_ms, promise.watermarks.own_ms);
    slowest.writers = std::max(slowest.writers, promise.partitions);
  }
  return slowest;
}

// Whether `found` is worth more than `known`. A log that has lost uncommitted records can end
// before a known milestone, so an earlier end counts too.
bool Improves(const Milestone& found, const Milestone& known) {
  if (found.watermarks == known.watermarks)
    return found.end < known.end || found.writers != known.writers;
  return found.watermarks.general_ms > known.watermarks.general_ms ||
         found.watermarks.own_ms > known.watermarks.own_ms;
}

}  // namespace

InputProgress InputProgress::Parse(std::string_view metadata) {
  InputProgress progress;
  const std::vector<std::string> words = absl::StrSplit(std::string(metadata), ' ');
  const auto numbers = NumbersOf(progress);
  for (size_t i = 0; i < std::min(words.size(), numbers.size()); ++i) {
    int64_t number = 0;
    if (absl::SimpleAtoi(words[i], &number))
      *numbers.at(i) = std::clamp<int64_t>(number, -1, 2 * kMillisMax);
  }
  progress.is_format_1 = words.size() == 2;
  return progress;
}

InputProgress InputProgress::For(const NodePlace& source) const {
  InputProgress kept = *this;
  if (clock_epoch >= source.clock_epoch) return kept;
  kept.watermarks.own_ms = kept.clocks.own_ms = 0;
  kept.done_ms = -1;
  if (!source.has_watermarks) return kept;
  // The order times of a repartition topic came from the old clock too. No record waits there.
  kept.seen_ms = -1;
  kept.order_ms = kept.earlier_end = kept.equal_end = 0;
  return kept;
}

std::string InputProgress::ToString() const {
  return absl::StrJoin(NumbersOf(*this), " ", absl::DereferenceFormatter());
}

absl::StatusOr<std::map<TopicPartition, InputProgress>> ReadProgress(Admin& admin,
                                                                     const std::string& group) {
  std::map<TopicPartition, InputProgress> all;
  INLOG_ASSIGN_OR_RETURN(const std::optional<GroupDescription> described, FindGroup(admin, group));
  if (!described) return all;
  for (const GroupPartition& partition : described->partitions) {
    if (partition.committed) all[partition.partition] = InputProgress::Parse(partition.metadata);
  }
  return all;
}

ProgressBoard::ProgressBoard(const Plan& plan, ApplicationState& state)
    : plan_(plan),
      state_(state),
      has_watermarks_(std::ranges::any_of(plan.stages.places, &NodePlace::has_watermarks)),
      has_shared_time_(std::ranges::count(plan.stages.is_shared, true) > 0),
      seen_ms_(plan.stages.is_shared.size()) {
  for (std::atomic<int64_t>& seen : seen_ms_) seen = -1;
}

bool ProgressBoard::NoteSeen(const NodePlace& source, int64_t time_ms) {
  bool rose = false;
  for (const size_t timeline : {source.timeline, source.general_timeline}) {
    if (!plan_.stages.is_shared[timeline]) continue;
    int64_t before = seen_ms_[timeline].load();
    while (before < time_ms && !seen_ms_[timeline].compare_exchange_weak(before, time_ms)) {
    }
    rose |= before < time_ms;
  }
  return rose;
}

void ProgressBoard::RequestSurvey() {
  const ScopedLock lock(mutex_);
  if (has_shared_time_) survey_due_ = Instant{};
}

void ProgressBoard::NoteCommit(const std::vector<CommittedOffset>& offsets) {
  if (!has_watermarks_) return;
  const ScopedLock lock(mutex_);
  for (const CommittedOffset& offset : offsets)
    committed_here_[offset.partition] = InputProgress::Parse(offset.metadata).watermarks;
  survey_due_ = Instant{};
}

bool ProgressBoard::IsCurrent(const TopicPartition& input, Times found) const {
  const ScopedLock lock(mutex_);
  const auto known = committed_here_.find(input);
  return known == committed_here_.end() ||
         (found.general_ms >= known->second.general_ms && found.own_ms >= known->second.own_ms);
}

Instant ProgressBoard::survey_due() const {
  const ScopedLock lock(mutex_);
  return survey_due_;
}

Milestone ProgressBoard::MilestoneOf(const TopicPartition& partition) const {
  const ScopedLock lock(mutex_);
  const auto found = milestones_.find(partition);
  return found != milestones_.end() ? found->second : Milestone();
}

void ProgressBoard::SurveyIfDue(Admin& admin, Instant now) {
  {
    const ScopedLock lock(mutex_);
    if (now < survey_due_) return;
    survey_due_ = Instant::Never();
  }
  Findings findings;
  // The next survey makes up for one that fails. The polls report the errors that last.
  if (!Survey(admin, findings).ok()) findings.final = false;
  if (Adopt(findings, now)) state_.WakeAll();
}

// The ends are read after the watermarks, so every record from before a watermark is below them.
absl::Status ProgressBoard::Survey(Admin& admin, Findings& findings) {
  INLOG_ASSIGN_OR_RETURN(auto committed, ReadProgress(admin, plan_.options.id));
  std::vector<Promise> promises;
  std::vector<std::pair<size_t, TopicDescription>> repartition_topics;
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> topics, plan_.ListInputs(admin));
  for (const std::string& name : topics) {
    const size_t node = plan_.InputOf(name).node;
    const NodePlace& place = plan_.stages.places[node];
    if (!plan_.stages.is_shared[place.general_timeline]) continue;
    INLOG_ASSIGN_OR_RETURN(TopicDescription topic, admin.DescribeTopic(name));
    for (const PartitionDescription& partition : topic.partitions) {
      const InputProgress progress = committed[{name, partition.partition}].For(place);
      findings.final &= partition.leader && state_.Runs({name, partition.partition});
      // Kafka shows a transaction's offsets only a moment after its commit has returned.
      findings.final &= IsCurrent({name, partition.partition}, progress.watermarks);
      findings.seen_rose |= NoteSeen(place, progress.seen_ms);
      promises.push_back({&place, progress.watermarks, topic.partitions.size()});
    }
    if (place.has_watermarks) repartition_topics.emplace_back(node, std::move(topic));
  }
  for (const auto& [node, topic] : repartition_topics) {
    const NodePlace& sink = plan_.stages.places[SinkOf(node)];
    Milestone milestone =
        Slowest(promises, sink, {seen_ms(sink.general_timeline) + 1, seen_ms(sink.timeline) + 1});
    // A topic that a pattern finds can add a writer at any time.
    if (!plan_.patterns.empty()) ++milestone.writers;
    for (const PartitionDescription& partition : topic.partitions) {
      milestone.end = partition.offsets.end;
      if (partition.leader) findings.milestones[{topic.name, partition.partition}] = milestone;
    }
  }
  return absl::OkStatus();
}

bool ProgressBoard::Adopt(const Findings& findings, Instant now) {
  const ScopedLock lock(mutex_);
  if (!findings.final) survey_due_ = std::min(survey_due_, now + kSurveyInterval);
  bool improved = false;
  for (const auto& [partition, found] : findings.milestones) {
    Milestone& known = milestones_[partition];
    if (!Improves(found, known)) continue;
    known = found;
    improved = true;
  }
  if (improved) ++version_;
  // A thread that sleeps must learn that surveys are now due from time to time.
  return std::exchange(was_final_, findings.final) != findings.final || improved ||
         findings.seen_rose;
}

}  // namespace inlog::streams::internal
