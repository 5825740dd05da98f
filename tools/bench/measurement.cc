#include "bench/measurement.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "inlog/status_macros.h"

namespace inlog::load {
namespace {

absl::Status CheckConsumed(const Measurement& measurement) {
  const Tally& produced = measurement.produced;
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

int64_t Ratio(int64_t amount, int64_t per, double scale) {
  return std::llround(scale * static_cast<double>(amount) /
                      static_cast<double>(std::max<int64_t>(per, 1)));
}

void AddRates(const std::string& prefix, const Tally& tally, int64_t took_ns, Result& result) {
  result.figures.emplace_back(prefix + "records_per_second", Ratio(tally.records, took_ns, 1e9));
  result.figures.emplace_back(prefix + "bytes_per_second", Ratio(tally.bytes, took_ns, 1e9));
}

Curve AddLatency(const std::string& prefix, const Histogram& latency, Result& result) {
  if (latency.samples() == 0) return {};
  for (const auto& [name, fraction] : {std::pair{"p50_ns", 0.5},
                                       {"p90_ns", 0.9},
                                       {"p99_ns", 0.99},
                                       {"p99_9_ns", 0.999},
                                       {"p99_99_ns", 0.9999},
                                       {"max_ns", 1}}) {
    result.figures.emplace_back(prefix + name, latency.Quantile(fraction));
  }
  result.figures.emplace_back(prefix + "samples", latency.samples());
  Curve curve;
  for (int32_t step = 0; step <= 4 * kCurveSteps; ++step) {
    curve.push_back(latency.Quantile(1 - std::pow(10, -step / double{kCurveSteps})));
  }
  return curve;
}

std::vector<std::string> NotesOn(const Workload& workload, const Measurement& measurement) {
  std::vector<std::string> notes;
  if (measurement.ran_out_of_disk) {
    notes.emplace_back("Writing stopped early, when half of the free disk was gone.");
  }
  // Each producer may have had one call left to make.
  const int64_t slack = int64_t{workload.producers} * workload.append_records.value_or(1);
  if (workload.rate && Ratio(measurement.produced.records + slack, measurement.writing_ns, 1e9) <
                           *workload.rate / 100 * 95) {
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
  INLOG_RETURN_IF_ERROR(CheckConsumed(measurement));
  const Tally& produced = measurement.produced;
  Result result{.notes = NotesOn(workload, measurement), .timeline = measurement.timeline};
  const auto add = [&](const char* name, int64_t value) {
    result.figures.emplace_back(name, value);
  };

  // The last record of a schedule is due at the start of its share of the time, not at the end.
  const int64_t scheduled_ns = workload.rate ? Ratio(produced.records, *workload.rate, 1e9) : 0;
  const auto add_rates = [&](const char* prefix, int64_t took_ns, bool paced) {
    AddRates(prefix, produced, paced ? std::max(took_ns, scheduled_ns) : took_ns, result);
  };
  add_rates("", measurement.writing_ns, true);
  if (measurement.synced_ns) add_rates("sustained_", *measurement.synced_ns, true);
  if (workload.groups > 0) add_rates("consumed_", measurement.reading_ns, !workload.replay);
  result.ack_curve = AddLatency("ack_", measurement.ack, result);
  result.end_to_end_curve = AddLatency("end_to_end_", measurement.end_to_end, result);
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
