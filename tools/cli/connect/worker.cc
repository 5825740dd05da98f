#include "cli/connect/worker.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "cli/console.h"
#include "cli/errors.h"
#include "cli/interrupt.h"
#include "cli/stop_on_interrupt.h"

namespace inlog::cli {
namespace {

// How soon the worker notices a signal.
constexpr absl::Duration kSignalCheckInterval = absl::Milliseconds(100);

absl::Status OfConnector(const std::string& name, const absl::Status& status) {
  return {status.code(), absl::StrFormat("connector '%s': %s", name, status.message())};
}

}  // namespace

absl::Status ConnectWorker::Run(std::vector<ConnectorFile> files) {
  // Sources come first: they create the topics, and with `once` the sinks must get what they write.
  std::ranges::stable_partition(files,
                                [](const ConnectorFile& file) { return file.source != nullptr; });
  absl::Status status;
  for (ConnectorFile& file : files) {
    const std::string name = file.name;
    if (status.ok()) status = OfConnector(name, Start(std::move(file)));
  }
  if (status.ok()) status = once_ ? CatchUp() : Follow();
  for (Running& running : running_) {
    status.Update(OfConnector(running.name, running.connector->Stop(absl::InfiniteDuration())));
    SayWaiting(running, /*only_if_unchanged=*/false);
    const ListenerMetrics metrics = running.connector->Metrics();
    std::string line = absl::StrFormat("%s: %d records", running.name, metrics.records_handled);
    if (metrics.dead_letters > 0)
      absl::StrAppendFormat(&line, ", %d dead letters", metrics.dead_letters);
    status.Update(Print(line + ".\n"));
  }
  return status;
}

absl::Status ConnectWorker::Start(ConnectorFile file) {
  const bool is_source = file.source != nullptr;
  const auto note = [this, name = file.name, is_source](const ListenerFailure& failure) {
    NoteFailure(name, is_source, failure);
  };
  file.source_options.on_failure = file.sink_options.on_failure = note;
  const std::string& letters =
      is_source ? file.source_options.dead_letter_topic : file.sink_options.dead_letter_topic;
  if (!letters.empty())
    INLOG_RETURN_IF_ERROR(cluster_.admin().CreateTopicIfAbsent({.name = letters}));
  if (file.topic) INLOG_RETURN_IF_ERROR(cluster_.admin().CreateTopicIfAbsent(*file.topic));
  INLOG_ASSIGN_OR_RETURN(
      auto connector,
      is_source
          ? connect::StartSource(cluster_, std::move(file.source), std::move(file.source_options))
          : connect::StartSink(cluster_, std::move(file.sink), std::move(file.sink_options)));
  running_.push_back(
      {.name = file.name, .is_source = is_source, .connector = std::move(connector)});
  return absl::OkStatus();
}

void ConnectWorker::NoteFailure(const std::string& name, bool is_source,
                                const ListenerFailure& failure) const {
  using Outcome = ListenerFailure::Outcome;
  // That ends the command, which then prints the error.
  if (failure.outcome == Outcome::kPaused && (once_ || is_source)) return;
  std::string text = failure.ToString();
  if (is_source) {
    text = std::string(failure.error.message());
    if (failure.outcome == Outcome::kRetrying) text += "; it will be tried again";
    if (failure.outcome == Outcome::kDeadLettered) text += "; it is now a dead letter";
  }
  PrintNote(absl::StrFormat("inlog: warning: connector '%s': %s", name, text));
}

absl::Status ConnectWorker::CatchUp() {
  absl::Status first;
  for (Running& running : running_) {
    connect::Connector& connector = *running.connector;
    const absl::Status waited = OfConnector(
        running.name, RunUntilInterrupted(
                          cluster_.runtime(),
                          [&] { return connector.WaitUntilCaughtUp(absl::InfiniteDuration()); },
                          [&] { connector.Stop(absl::InfiniteDuration()).IgnoreError(); }));
    if (Interrupted()) break;
    // Whatever a source wrote later would not reach the sinks.
    if (running.is_source)
      connector.Stop(absl::InfiniteDuration()).IgnoreError();  // Run reports it.
    if (!waited.ok() && !first.ok()) PrintError(waited);
    first.Update(waited);
  }
  return first;
}

absl::Status ConnectWorker::Follow() {
  constexpr int kChecksPerLook = 30;
  for (int64_t checks = 1; !Interrupted(); ++checks) {
    INLOG_RETURN_IF_ERROR(cluster_.runtime().Sleep(kSignalCheckInterval));
    for (Running& running : running_) {
      // A sink that is stuck waits for `inlog groups --resume` or `--skip`. A source has no such
      // command.
      const absl::Status health = running.connector->Health();
      const bool has_stopped = absl::IsCancelled(health) || ReasonOf(health) == Reason::kFenced;
      if (has_stopped || (running.is_source && running.connector->Metrics().paused_or_parked > 0))
        return OfConnector(running.name, running.connector->Health());
      if (checks % kChecksPerLook == 0) SayWaiting(running, /*only_if_unchanged=*/true);
    }
  }
  return absl::OkStatus();
}

void ConnectWorker::SayWaiting(Running& running, bool only_if_unchanged) {
  const std::vector<std::string> before =
      std::exchange(running.waiting_for, running.connector->waiting_for());
  std::erase_if(running.said, [&](const std::string& text) {
    return std::ranges::count(running.waiting_for, text) == 0;
  });
  for (const std::string& text : running.waiting_for) {
    // A line is often half-written for a moment.
    if (only_if_unchanged && std::ranges::count(before, text) == 0) continue;
    if (running.said.insert(text).second)
      PrintNote(absl::StrFormat("inlog: warning: connector '%s': %s", running.name, text));
  }
}

}  // namespace inlog::cli
