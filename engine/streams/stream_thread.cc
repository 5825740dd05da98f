#include "streams/stream_thread.h"

#include <algorithm>

namespace inlog::streams::internal {

absl::StatusOr<std::unique_ptr<Session>> Session::Open(Shared& shared, size_t thread,
                                                       bool careful) {
  auto session = std::make_unique<Session>(shared, thread);
  INLOG_RETURN_IF_ERROR(session->Join(careful));
  return session;
}

absl::Status Session::Join(bool careful) {
  const ApplicationOptions& options = shared_.plan.options;
  const std::string id = shared_.client_prefix + std::to_string(thread_);
  ConsumerOptions member{.group = options.id,
                         .max_poll_records = 2048,
                         .max_poll_bytes = size_t{4} << 20,
                         .client_id = id,
                         .instance_id = options.instance_id.empty() ? "" : id,
                         .session_timeout = options.session_timeout,
                         // Evicting a slow handler would only start a second one on its record.
                         .max_poll_interval = absl::InfiniteDuration(),
                         .assignor = TaskAssignor(shared_.plan)};
  absl::StatusOr<std::unique_ptr<Consumer>> consumer = shared_.cluster.NewConsumer(member);
  if (ReasonOf(consumer.status()) == Reason::kUnsupported) {
    // It too keeps together the partitions of topics that have equally many.
    member.assignor = RangeAssignor();
    consumer = shared_.cluster.NewConsumer(member);
  }
  INLOG_ASSIGN_OR_RETURN(consumer_, std::move(consumer));

  std::vector<std::string> topics;
  for (const auto& [topic, input] : shared_.plan.inputs) topics.push_back(topic);
  RebalanceCallbacks callbacks{
      .on_assigned =
          [this](const Crew::Names& names) {
            if (failure_.ok()) crew_->Assign(names);
          },
      .on_revoked =
          [this](const Crew::Names& names) {
            if (failure_.ok()) failure_ = crew_->Revoke(names);
          },
      .on_lost =
          [this](const Crew::Names& names) {
            failure_.Update(
                Error(Reason::kNotAssigned, "the member has lost %s", names.front().ToString()));
          }};
  // First, so that a twin with the same instance id is refused before it can fence this one.
  INLOG_RETURN_IF_ERROR(consumer_->Subscribe(std::move(topics), std::move(callbacks)));
  INLOG_ASSIGN_OR_RETURN(writer_, Writer::Open(shared_.cluster, options, id));
  crew_.emplace(shared_, thread_, *consumer_, *writer_, careful ? 1 : SIZE_MAX);
  shared_.board.Attach(thread_, consumer_.get());
  return absl::OkStatus();
}

absl::Status Session::Poll(absl::Duration timeout) {
  absl::StatusOr<Records> records = consumer_->Poll(timeout);
  INLOG_RETURN_IF_ERROR(failure_);
  if (!records.ok()) return crew_->PollFailed(records.status());
  if (!records->empty()) crew_->Deal(*std::move(records));
  return absl::OkStatus();
}

absl::Status Session::Run() {
  Board& board = shared_.board;
  Runtime& runtime = *shared_.runtime;
  uint64_t answered = 0;
  absl::Duration timeout;
  absl::Duration patience;
  while (!board.stopping()) {
    const uint64_t request = board.last_request();
    INLOG_RETURN_IF_ERROR(Poll(request != answered ? absl::ZeroDuration() : timeout));
    INLOG_ASSIGN_OR_RETURN(const Crew::Round round, crew_->Work());

    const Instant now = runtime.Now();
    const bool settles = request != answered && !crew_->HasChores();
    // A thread that has run dry commits at once, unless it has done so within the interval.
    const bool dry =
        !round.stepped && ((board.has_waiters() && !round.waiting) ||
                           now - crew_->last_commit() >= shared_.plan.options.commit_interval);
    if (crew_->dirty() && (settles || dry || crew_->MustCommit(now)))
      INLOG_RETURN_IF_ERROR(crew_->Commit());
    if (settles) board.NoteSettled(thread_, answered = request);
    if (!crew_->dirty()) crew_->Purge(now);

    if (round.stepped) {
      timeout = patience = absl::ZeroDuration();
      continue;
    }
    if (!round.waiting && !crew_->dirty()) board.NoteHealthy(thread_, /*committed=*/false);
    const Instant due = crew_->NextDue();
    timeout = due == Instant::Never() ? absl::InfiniteDuration() : due - runtime.Now();
    if (!round.waiting) continue;
    // What it waits for may be only markers, for which no poll returns.
    patience = std::clamp(2 * patience, absl::Milliseconds(1), absl::Milliseconds(100));
    timeout = std::min(timeout, patience);
  }
  return Close();
}

absl::Status Session::Close() {
  if (crew_->dirty()) INLOG_RETURN_IF_ERROR(crew_->Commit());
  crew_->Purge(Instant::Never());
  const absl::Status closed = consumer_->Close();
  return failure_.ok() ? closed : failure_;
}

}  // namespace inlog::streams::internal
