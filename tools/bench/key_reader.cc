#include "bench/key_reader.h"

#include <string>

#include "inlog/status_macros.h"

namespace inlog::load {

KeyReader::KeyReader(Cluster& cluster, const Workload& workload, int32_t index, RunState& run_state)
    : cluster_(cluster),
      workload_(workload),
      run_state_(run_state),
      latency_(run_state.lookup_feeds.emplace_back()),
      keys_(workload, SeedOf(index, Draw::kLookups)) {}

absl::Status KeyReader::Run(const std::atomic<bool>& stop) {
  found_ = 0;
  do {
    const Key key = keys_.Next();
    const int64_t start_ns = run_state_.NowNs();
    INLOG_ASSIGN_OR_RETURN(
        const Records records,
        cluster_.ReadKey({.topic = key.topic,
                          .key = key.text,
                          .direction = Direction::kBackward,
                          .limit = static_cast<size_t>(workload_.lookup_records),
                          .timeout = absl::Minutes(15)}));  // It may wait for a transaction.
    latency_.Add(run_state_.NowNs() - start_ns, 1);
    Offset newer = INT64_MAX;
    for (const RecordView& record : records) {
      if (record.key != key.text || record.offset >= newer) {
        return absl::DataLossError("a read of key " + std::string(key.text) +
                                   " gave a wrong record");
      }
      newer = record.offset;
    }
    if (!records.empty()) ++found_;
  } while (!stop);
  return absl::OkStatus();
}

}  // namespace inlog::load
