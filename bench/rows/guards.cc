// What the guards of engine/client/guards/ add to Append, Send and Poll: the same calls on one
// engine, with and without their guard.
#include "engine_base.h"
#include "fixtures.h"
#include "row.h"

// The library has no unguarded producer, so this file compiles the producer a second time. Its two
// exported functions get other names, so that the other rows still run the library's copy.
// NOLINTBEGIN(readability-identifier-naming, bugprone-suspicious-include)
#define MakeProducer MakeProducerCopy
#define DrainProducers DrainProducersCopy
#include "client/producer/producer.cc"
#undef MakeProducer
#undef DrainProducers
// NOLINTEND(readability-identifier-naming, bugprone-suspicious-include)

namespace inlog::bench {
namespace {

constexpr const char* kCost = "guard's cost, %";
constexpr int64_t kTurns = 4000;

// A GuardedProducer<EngineProducer> without the guard. It can only write.
class UnguardedProducer final : public Producer {
 public:
  explicit UnguardedProducer(const internal::Client& client)
      : inner_({}, client, internal::RecordAccumulator::Make(client, {}), nullptr) {}
  ~UnguardedProducer() override { inner_.Abandon(); }

  [[gnu::flatten]] absl::StatusOr<Receipt> AppendBatch(std::span<const Record> records,
                                                       const AppendOptions& options) override {
    return inner_.AppendBatch(records, options);
  }
  [[gnu::flatten]] absl::Status Send(const Record& record, SendCallback done) override {
    return inner_.Send(record, std::move(done));
  }
  absl::Status Flush(absl::Duration timeout) override { return inner_.Flush(timeout); }

  absl::Status FlushAsync(DoneCallback /*done*/) override { return Unused(); }
  absl::Status Close() override { return Unused(); }
  absl::Status BeginTransaction() override { return Unused(); }
  absl::Status BeginTransaction(Consumer& /*consumer*/) override { return Unused(); }
  absl::Status AddOffsets(Consumer& /*consumer*/,
                          std::optional<std::vector<CommittedOffset>> /*offsets*/) override {
    return Unused();
  }
  absl::Status CommitTransaction() override { return Unused(); }
  absl::Status CommitTransactionAsync(DoneCallback /*done*/) override { return Unused(); }
  absl::Status AbortTransaction() override { return Unused(); }

 private:
  static absl::Status Unused() { return absl::UnimplementedError("not needed by this row"); }

  internal::EngineProducer inner_;
};

// Not inlined, so that the same instructions call the guarded and the unguarded client.
template <typename Client, typename Call>
[[gnu::noinline]] double NanosecondsPerCall(Client* client, int calls, const Call& call) {
  benchmark::DoNotOptimize(client);
  const double microseconds = TimeMicroseconds([&] {
    for (int i = 0; i < calls; ++i) call(*client);
  });
  return 1000 * microseconds / calls;
}

// A guard costs less than two whole runs differ by. So the two clients take short turns, in
// changing order, and each ratio is taken within a pair of turns.
template <typename Client, typename Call>
void Compare(benchmark::State& state, Client* guarded, Client* unguarded, int calls_per_turn,
             const Call& call) {
  std::vector<double> with;
  std::vector<double> without;
  std::vector<double> ratios;
  for (auto _ : state) {
    const bool guarded_first = ratios.size() % 2 == 0;
    for (const bool is_guarded : {guarded_first, !guarded_first}) {
      (is_guarded ? with : without)
          .push_back(NanosecondsPerCall(is_guarded ? guarded : unguarded, calls_per_turn, call));
    }
    ratios.push_back(with.back() / without.back());
  }
  state.counters["guarded, ns"] = Median(with);
  state.counters["unguarded, ns"] = Median(without);
  state.counters[kCost] = 100 * (Median(ratios) - 1);
}

// `write(producer, record)` makes one call.
template <typename Write>
void Writing(benchmark::State& state, const Write& write) {
  constexpr int kCallsPerTurn = 500;
  constexpr int64_t kRecords = 2 * kTurns * kCallsPerTurn;
  Bed bed(Durability::kProcessCrash);
  const auto& context = static_cast<internal::EngineBase&>(bed.engine()).context();
  const internal::Client client(context, context->runtime);
  const std::unique_ptr<Producer> guarded = Must(internal::MakeProducerCopy(client, {}, {}));
  const std::unique_ptr<Producer> unguarded = std::make_unique<UnguardedProducer>(client);
  RecordSource source({});
  WarmMemory(Workload().StoredBytes() * kRecords);
  Compare(state, guarded.get(), unguarded.get(), kCallsPerTurn,
          [&](Producer& producer) { write(producer, source.Next().front()); });
  Must(guarded->Flush());
  Must(unguarded->Flush());
  bed.RequireRecords(kRecords);
}

void Appending(benchmark::State& state) {
  Writing(state, [](Producer& to, const Record& record) { Must(to.Append(record).status()); });
}

void Sending(benchmark::State& state) {
  Writing(state, [](Producer& to, const Record& record) { Must(to.Send(record)); });
}

// Each poll must return `records` records.
void Polling(benchmark::State& state, size_t records, int calls_per_turn) {
  const Workload workload{.records = kRecordsPerBatch};
  Bed bed(workload.durability);
  RecordSource source(workload);
  const size_t total = records * static_cast<size_t>(2 * kTurns * calls_per_turn);
  for (size_t written = 0; written < total; written += workload.records)
    Must(bed.producer().AppendBatch(source.Next()));
  const std::unique_ptr<Consumer> guarded = NewReader(bed.engine());
  Consumer& unguarded = Must(internal::Unguard(*guarded)).consumer;
  Compare(state, guarded.get(), &unguarded, calls_per_turn, [records](Consumer& consumer) {
    const Result<Records> polled = consumer.Poll(absl::ZeroDuration());
    Require(polled.ok() && polled->size() == records, "every poll to have the same size");
  });
}

void PollingFull(benchmark::State& state) {
  Polling(state, static_cast<size_t>(ConsumerOptions().max_poll_records), 1);
}

void PollingEmpty(benchmark::State& state) { Polling(state, 0, 500); }

Row GuardRow(const std::string& name, const std::string& call, void (*run)(benchmark::State&),
             std::optional<Bound> must = AtMost(2)) {
  return {.name = "guards/" + name,
          .title = call + ", with and without its guard",
          .contenders = {{"inlog", kTurns, run}},
          .comparisons = {{.figure = kCost, .must = must}}};
}

const Registration appends(GuardRow("append", "Append, 100 B, kProcessCrash", Appending));
const Registration sends(GuardRow("send", "Send, 100 B, kProcessCrash", Sending));
const Registration full_polls(GuardRow("poll", "A full Poll, 100 B", PollingFull));
const Registration empty_polls(GuardRow("empty-poll", "An empty Poll", PollingEmpty, std::nullopt));

}  // namespace
}  // namespace inlog::bench
