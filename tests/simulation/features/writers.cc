// Producers that mix Append, AppendBatch, conditional appends, Send and Flush.
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

class Writers final : public Feature {
 public:
  using Feature::Feature;

  void Start() override {
    working_ = rng().Between(1, 3);
    for (int64_t i = 0; i < working_; ++i) {
      run().StartService("writer", [this](Cluster& cluster) { Write(cluster); });
    }
  }

  std::optional<std::string> Unfinished() override {
    if (working_ <= 0) return std::nullopt;
    return "a writer is stuck";
  }

 private:
  struct Writer {
    int id = 0;
    std::unique_ptr<Producer> producer;
    // Callbacks that have yet to run. They can outlive the task.
    std::shared_ptr<int> unanswered = std::make_shared<int>(0);
  };

  void Write(Cluster& cluster) {
    absl::StatusOr<std::unique_ptr<Producer>> made = cluster.NewProducer({
        .buffer_bytes = run().OneOf<size_t>({1500, 1 << 20}),
        .when_full = run().OneOf({WhenFull::kBlock, WhenFull::kBlock, WhenFull::kFail}),
        .batch_bytes = run().OneOf<size_t>({300, 16 << 10}),
        .linger = absl::Milliseconds(run().OneOf({0, 0, 2})),
    });
    if (!run().Ok(made.status(), "NewProducer")) return;
    Writer writer{logs().NewWriter(), *std::move(made)};
    const uint64_t sends_in_four = rng().Below(5);
    for (int64_t left = rng().Between(3, 20); left > 0; --left) {
      if (!cluster.runtime().Sleep(run().DrawPause(absl::Milliseconds(15))).ok()) return;
      const TopicPartition& partition = run().Pick(logs().partitions());
      rng().Below(4) < sends_in_four ? Send(writer, partition) : Append(writer, partition);
      // These share a sync of the journal. A budget has none, and no room for so many records.
      if (sim().engine_options().disk_budget_bytes == 0 && rng().OneIn(3)) {
        for (const TopicPartition& each : logs().partitions()) Send(writer, each);
      }
      if (rng().OneIn(8)) Flush(writer);
    }
    Flush(writer);
    --working_;
  }

  void Append(Writer& writer, const TopicPartition& partition) {
    const size_t count = rng().OneIn(3) ? 2 + rng().Below(4) : 1;
    if (!rng().OneIn(6)) {
      run().Ok(run().Append(*writer.producer, partition, writer.id, count).status(), "Append");
      return;
    }
    const Offset end = logs().KnownEnd(partition);
    const absl::StatusOr<Receipt> receipt =
        run().Append(*writer.producer, partition, writer.id, count, {.expected_end = end});
    if (run().Ok(receipt.status(), "a conditional Append", {Reason::kUnexpectedEnd})) {
      run().Require(receipt->offset == end, "an append that expected %s to end at %d went to %d",
                    partition.ToString(), end, receipt->offset);
    }
  }

  void Send(Writer& writer, const TopicPartition& partition) {
    const Batch batch = logs().Invent(partition, writer.id, 1);
    ++*writer.unanswered;
    const auto done = [this, batch,
                       left = writer.unanswered](const absl::StatusOr<Receipt>& result) {
      --*left;
      logs().Outcome(batch, result);
      run().Ok(result.status(), "Send", {Reason::kBufferFull});
    };
    if (const absl::Status sent = writer.producer->Send(batch.records[0], done); !sent.ok()) {
      done(sent);
    }
  }

  void Flush(Writer& writer) {
    if (run().Ok(writer.producer->Flush(), "Flush")) {
      run().Require(*writer.unanswered == 0, "Flush returned before a callback ran");
    }
  }

  int64_t working_ = 0;
};

}  // namespace

std::unique_ptr<Feature> NewWriters(Run& run) { return std::make_unique<Writers>(run); }

}  // namespace inlog::scenario
