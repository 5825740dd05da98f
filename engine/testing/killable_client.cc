#include "testing/killable_client.h"

#include "base/errors.h"
#include "core/open.h"

namespace inlog::internal {
namespace {

// A store that a killed client can no longer reach.
class FencedStore final : public Store {
 public:
  FencedStore(std::unique_ptr<Store> store, std::shared_ptr<Scheduler> scope)
      : store_(std::move(store)), scope_(std::move(scope)) {}

  absl::Status LossAtOpen() const override { return store_->LossAtOpen(); }
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override {
    INLOG_RETURN_IF_ERROR(CheckFence());
    return store_->Get(key);
  }
  absl::Status ScanRange(const KeyRange& range, const Visitor& visit) override {
    INLOG_RETURN_IF_ERROR(CheckFence());
    return store_->ScanRange(range, visit);
  }
  absl::Status Write(std::span<const StoreWrite> writes) override {
    INLOG_RETURN_IF_ERROR(CheckFence());
    INLOG_RETURN_IF_ERROR(store_->Write(writes));
    return WithMayBeWritten(CheckFence());
  }

 private:
  absl::Status CheckFence() {
    const absl::Status status = scope_->status();
    return ReasonOf(status) == Reason::kKilled ? status : absl::OkStatus();
  }

  const std::unique_ptr<Store> store_;
  const std::shared_ptr<Scheduler> scope_;
};

// The Runtime of one client. Its waits go through the client's Scope, so that a kill ends them.
class ClientRuntime final : public Runtime {
 public:
  ClientRuntime(std::shared_ptr<Runtime> engine, std::shared_ptr<Scope> scope)
      : engine_(std::move(engine)), scope_(std::move(scope)) {}

  int64_t WallTimeMs() override { return scope_->WallTimeMs(); }
  Instant Now() override { return scope_->Now(); }
  uint64_t Random() override { return scope_->Random(); }
  absl::StatusOr<std::shared_ptr<Task>> Spawn(std::string name,
                                              std::function<void()> body) override {
    return scope_->Spawn(std::move(name), std::move(body));
  }
  absl::Status Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) override {
    return scope_->Wait(signal, ticket, deadline);
  }
  absl::Status Yield(std::string_view step) override { return scope_->Yield(step); }
  absl::Status status() override { return scope_->status(); }
  absl::StatusOr<std::unique_ptr<Store>> OpenStore(std::string_view name) override {
    INLOG_RETURN_IF_ERROR(status());
    return Fenced(engine_->OpenStore(name));
  }
  absl::StatusOr<std::unique_ptr<Store>> OpenEmptyStore(std::string_view name) override {
    INLOG_RETURN_IF_ERROR(status());
    return Fenced(engine_->OpenEmptyStore(name));
  }

 private:
  absl::StatusOr<std::unique_ptr<Store>> Fenced(absl::StatusOr<std::unique_ptr<Store>> store) {
    if (!store.ok()) return store;
    return std::make_unique<FencedStore>(*std::move(store), scope_);
  }

  const std::shared_ptr<Runtime> engine_;
  const std::shared_ptr<Scope> scope_;
};

class KillableClient final : public testing::Client {
 public:
  KillableClient(std::string name, Engine& engine, std::shared_ptr<SharedState> shared,
                 std::shared_ptr<Trace> trace)
      : name_(std::move(name)),
        trace_(std::move(trace)),
        scope_(std::make_shared<Scope>(engine.runtime().shared_from_this(), std::move(shared))),
        runtime_(std::make_shared<ClientRuntime>(engine.runtime().shared_from_this(), scope_)),
        door_(NewClient(engine, runtime_)) {}

  absl::StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions options) override {
    return door_->NewProducer(std::move(options));
  }
  absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions options) override {
    return door_->NewConsumer(std::move(options));
  }
  absl::StatusOr<std::unique_ptr<ShareConsumer>> NewShareConsumer(
      const ShareConsumerOptions& options) override {
    return door_->NewShareConsumer(options);
  }
  Result<Records> ReadKey(const KeyQuery& query) override { return door_->ReadKey(query); }
  Admin& admin() override { return door_->admin(); }
  Runtime& runtime() override { return *runtime_; }

  std::shared_ptr<Task> Spawn(std::function<void()> body) override {
    return scope_->SpawnHeld(name_, std::move(body));
  }
  void Kill() override {
    Cancel();
    scope_->AwaitTasks();
  }
  void KillAt(testing::StepPoint point) override {
    scope_->AtStep(point, [this] {
      Cancel();
      return absl::OkStatus();
    });
  }
  void LoseAcknowledgement(int64_t skip) override { scope_->LoseAcknowledgement(skip); }
  bool alive() override { return scope_->status().ok(); }

 private:
  void Cancel() {
    trace_->Add("KILL of", name_);
    scope_->Cancel(Error(Reason::kKilled, "the test killed the client %s", Quoted(name_)));
  }

  const std::string name_;
  const std::shared_ptr<Trace> trace_;
  const std::shared_ptr<Scope> scope_;
  const std::shared_ptr<Runtime> runtime_;
  const std::unique_ptr<Cluster> door_;
};

}  // namespace

std::unique_ptr<testing::Client> NewKillableClient(std::string name, Engine& engine,
                                                   std::shared_ptr<SharedState> shared,
                                                   std::shared_ptr<Trace> trace) {
  return std::make_unique<KillableClient>(std::move(name), engine, std::move(shared),
                                          std::move(trace));
}

}  // namespace inlog::internal
