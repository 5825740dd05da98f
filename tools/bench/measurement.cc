#include "bench/measurement.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "bench/percentiles.h"
#include "inlog/status_macros.h"

namespace inlog::load {
namespace {

absl::Status CheckConsumed(const Measurement& measurement) {
  Tally produced = measurement.produced;
  produced.Merge(measurement.backlog);
  for (size_t group = 0; group < measurement.consumed.size(); ++group) {
    const Tally& consumed = measurement.consumed[group];
    if (consumed == produced) continue;
    return absl::DataLossError(absl::StrFormat(
        "%d records were produced, but group %d consumed %s", produced.records, group + 1,
        consumed.records == produced.records ? "different ones"
                                             : std::to_string(consumed.records)));
  }
  return absl::OkStatus();
}

void AddRates(const std::string& prefix, const Tally& tally, int64_t took_ns, Result& result) {
  result.figures.emplace_back(prefix + "records_per_second", Ratio(tally.records, took_ns, 1e9));
  result.figures.emplace_back(prefix + "bytes_per_second", Ratio(tally.bytes, took_ns, 1e9));
}

Curve AddLatency(const std::string& prefix, const Histogram& latency, Result& result) {
  if (latency.samples() == 0) return {};
  for (const Percentile& percentile : kPercentiles) {
    if (const std::optional<int64_t> value = latency.SupportedQuantile(percentile.fraction)) {
      result.figures.emplace_back(prefix + percentile.figure, *value);
    }
  }
  result.figures.emplace_back(prefix + "max_ns", latency.Quantile(1));
  result.figures.emplace_back(prefix + "samples", latency.samples());
  Curve curve;
  for (int32_t step = 0; step <= kCurveStepLast; ++step) {
    const std::optional<int64_t> value = latency.SupportedQuantile(CurveFraction(step));
    if (value) curve.push_back(*value);
  }
  return curve;
}

bool KeptUp(const Workload& workload, const Measurement& measurement) {
  // Each producer may have had one call left to make.
  const int64_t slack = int64_t{workload.producers} * workload.append_records.value_or(1);
  const absl::Duration writing = absl::Nanoseconds(measurement.writing_ns);
  const absl::Duration took =
      std::max(writing - workload.latency_allowed, std::min(writing, workload.limit.duration));
  return !workload.rate || Ratio(measurement.produced.records + slack,
                                 absl::ToInt64Nanoseconds(took), 1e9) >= *workload.rate * 95 / 100;
}

std::vector<std::string> NotesOn(const Workload& workload, const Measurement& measurement) {
  std::vector<std::string> notes;
  if (measurement.ran_out_of_disk) {
    notes.emplace_back("Writing stopped early, when half of the free disk was gone.");
  }
  if (measurement.left_unread) {
    notes.emplace_back(
        "Interrupted before the consumers had every record, so nothing was checked.");
  } else if (measurement.interrupted) {
    notes.emplace_back("Interrupted: the figures cover the time until then.");
  }
  if (measurement.drain && !measurement.drain->while_writing) {
    notes.emplace_back("The backlog was drained only after writing had ended.");
  }
  if (!KeptUp(workload, measurement)) {
    notes.emplace_back("The rate was not kept up, so latency grows with the length of the run.");
  }
  if (workload.max_lag) {
    notes.push_back(absl::StrFormat("Producers waited whenever a group was %d records behind.",
                                    *workload.max_lag));
  }
  if (workload.producer.compression != Compression::kNone && workload.payloads.empty()) {
    notes.emplace_back("Random values do not compress; --payload-file gives real ones.");
  }
  return notes;
}

}  // namespace

absl::StatusOr<Result> Summarize(const Workload& workload, const Measurement& measurement) {
  if (!measurement.left_unread) INLOG_RETURN_IF_ERROR(CheckConsumed(measurement));
  const Tally& produced = measurement.produced;
  Result result{.notes = NotesOn(workload, measurement),
                .interrupted = measurement.interrupted,
                .kept_up = KeptUp(workload, measurement),
                .timeline = measurement.timeline};
  const auto add = [&](const char* name, int64_t value) {
    result.figures.emplace_back(name, value);
  };

  // The last record of a schedule is due at the start of its share of the time, not at the end.
  const int64_t scheduled_ns = workload.rate ? Ratio(produced.records, *workload.rate, 1e9) : 0;
  AddRates("", produced, std::max(measurement.writing_ns, scheduled_ns), result);
  if (measurement.synced_ns) {
    AddRates("sustained_", produced, std::max(*measurement.synced_ns, scheduled_ns), result);
  }
  if (workload.groups > 0) {
    AddRates("consumed_", std::ranges::min(measurement.consumed, {}, &Tally::records),
             std::max(measurement.reading_ns, workload.replay ? 0 : scheduled_ns), result);
  }
  if (const std::optional<BacklogDrain>& drain = measurement.drain) {
    add("backlog_records", measurement.backlog.records);
    add("drain_ns", drain->took_ns);
    add("drain_records_per_second", Ratio(drain->records, drain->took_ns, 1e9));
  }
  const Latencies& latencies = measurement.latencies;
  result.ack_curve = AddLatency("ack_", latencies.ack, result);
  result.end_to_end_curve = AddLatency("end_to_end_", latencies.end_to_end, result);
  if (const int64_t lookups = latencies.lookup.samples(); lookups > 0) {
    add("lookups_per_second", Ratio(lookups, measurement.looking_up_ns, 1e9));
    add("lookups_found_percent", Ratio(measurement.lookups_found, lookups, 100));
  }
  result.lookup_curve = AddLatency("lookup_", latencies.lookup, result);
  add("cpu_percent", Ratio(measurement.cpu_ns, measurement.elapsed_ns, 100));
  add("record_cpu_ns", Ratio(measurement.cpu_ns, produced.records, 1));
  add("memory_bytes", measurement.memory_bytes);
  if (measurement.disk_bytes) add("disk_bytes", *measurement.disk_bytes);
  add("produced_records", produced.records);
  add("produced_bytes", produced.bytes);
  int64_t consumed = 0;
  for (const Tally& tally : measurement.consumed) consumed += tally.records;
  if (workload.groups > 0) add("consumed_records", consumed);
  add("elapsed_ns", measurement.elapsed_ns);
  return result;
}

}  // namespace inlog::load
