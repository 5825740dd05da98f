#include "attach/open.h"

#include "attach/guest/holder_follower.h"
#include "base/handle.h"
#include "client/engine_life_cycle.h"
#include "core/open.h"

namespace inlog::internal {
namespace {

// An engine whose calls go to the holder of its directory, whichever process that is at the time.
class AttachedEngine : public EngineLifeCycle {
  template <auto kMethod, typename... Arguments>
  ResultOf<kMethod> Change(const Arguments&... arguments) {
    return Guarded([&] { return attachment_->Call<kMethod>(IfInDoubt::kFail, arguments...); });
  }
  template <auto kMethod, typename... Arguments>
  ResultOf<kMethod> Ask(const Arguments&... arguments) const {
    return guard().Read(
        this, [&] { return attachment_->Call<kMethod>(IfInDoubt::kRepeat, arguments...); });
  }
  // These operations read and write files, so they run in this process and with its rights.
  template <typename Call>
  std::invoke_result_t<const Call&, Engine&> WithReader(const Call& call) {
    return Guarded([&]() -> std::invoke_result_t<const Call&, Engine&> {
      INLOG_RETURN_IF_ERROR(attachment_->Enter());
      const EngineOptions options{.directory = attachment_->options.directory, .read_only = true};
      INLOG_ASSIGN_OR_RETURN(const auto reader, OpenEngine(options, make_env_(options)));
      return call(*reader);
    });
  }

 public:
  AttachedEngine(const std::shared_ptr<Attachment>& attachment, const AttachOptions& options,
                 const EnvFactory& make_env, std::optional<GreetedSession> session)
      : EngineLifeCycle(attachment),
        attachment_(attachment),
        make_env_(make_env),
        first_session_(std::move(session)),
        follower_(*attachment, options, make_env) {}

  absl::StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions options) override {
    return guard().Run(this, [&] { return MakeProducer(attachment_, std::move(options)); });
  }
  absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions options) override {
    return guard().Read(this, [&] { return MakeConsumer(attachment_, std::move(options)); });
  }
  absl::StatusOr<std::unique_ptr<ShareConsumer>> NewShareConsumer(
      const ShareConsumerOptions& options) override {
    return guard().Run(this, [&] { return MakeShareConsumer(attachment_, options); });
  }
  Result<Records> ReadKey(const KeyQuery& query) override {
    return guard().Run(this, [&] { return ReadKeyInPages(query); });
  }
  Admin& admin() override { return *admin_; }
  Runtime& runtime() override { return *attachment_->runtime; }

  absl::Status StopBroker(BrokerId id) override { return Change<&Engine::StopBroker>(id); }
  absl::Status StartBroker(BrokerId id) override { return Change<&Engine::StartBroker>(id); }
  absl::StatusOr<BrokerId> AddBroker(const std::string& directory) override {
    INLOG_ASSIGN_OR_RETURN(const std::string absolute, Absolute(directory));
    return Change<&SessionCalls::AddBroker>(absolute);
  }
  absl::Status RebuildBroker(BrokerId id, const std::string& directory) override {
    INLOG_ASSIGN_OR_RETURN(const std::string absolute, Absolute(directory));
    return Change<&SessionCalls::RebuildBroker>(id, absolute);
  }
  absl::Status AwaitInSync(absl::Duration timeout) override {
    return Change<&SessionCalls::AwaitInSync>(timeout);
  }
  absl::Status Scrub() override { return Change<&Engine::Scrub>(); }
  absl::Status Clean(std::string_view topic) override { return Change<&Engine::Clean>(topic); }

  absl::Status Backup(const std::string& directory, const ProgressCallback& on_progress) override {
    return WithReader([&](Engine& reader) { return reader.Backup(directory, on_progress); });
  }
  absl::StatusOr<VerifyReport> Verify(const VerifyOptions& options) override {
    return WithReader([&](Engine& reader) { return reader.Verify(options); });
  }
  absl::StatusOr<TransferReport> Export(const TopicPartition& partition,
                                        const std::string& directory,
                                        const ProgressCallback& on_progress) override {
    return WithReader(
        [&](Engine& reader) { return reader.Export(partition, directory, on_progress); });
  }

  std::vector<BrokerDescription> DescribeBrokers() override {
    return Ask<&Engine::DescribeBrokers>().value_or(std::vector<BrokerDescription>());
  }
  EngineMetrics Metrics() override {
    return Ask<&Engine::Metrics>().value_or(EngineMetrics{.healthy = false});
  }
  absl::Status Health() const override { return Ask<&Engine::Health>(); }
  std::vector<Event> RecentEvents(absl::LogSeverity severity_min) const override {
    return Ask<kRecentEvents>(severity_min).value_or(std::vector<Event>());
  }

 private:
  absl::Status StartParts() override {
    INLOG_RETURN_IF_ERROR(attachment_->background.Start());
    INLOG_RETURN_IF_ERROR(attachment_->worker.Start("inlog-notices"));
    return follower_.Start(std::exchange(first_session_, std::nullopt));
  }

  absl::Status CloseParts() override {
    Attachment& attachment = *attachment_;
    absl::Status closed;
    if (attachment.runtime->status().ok()) {
      for (const auto& handle : attachment.handles()) closed.Update(handle->Drain());
      if (const std::shared_ptr<HolderLink> link = attachment.link()) {
        link->AwaitCommits();
        // The holder would do this by itself, but perhaps only after Close has returned.
        link->Call<&SessionCalls::DestroyAll>({}).IgnoreError();
      }
    }
    attachment.runtime->Cancel(EngineClosed());
    closed.Update(follower_.Stop());
    attachment.runtime->JoinTasks();
    attachment.background.Stop();
    attachment.worker.Stop();
    StopCallbacks();
    return closed;
  }

  absl::StatusOr<Records> ReadKeyInPages(KeyQuery rest) {
    std::vector<RecordView> views;
    std::vector<std::shared_ptr<const void>> owners;
    while (true) {
      INLOG_ASSIGN_OR_RETURN(KeyPage page,
                             attachment_->Call<&SessionCalls::ReadKey>(IfInDoubt::kRepeat, rest));
      const size_t size_before = views.size();
      INLOG_RETURN_IF_ERROR(DecodeIncoming(std::move(page.records), views, owners));
      const size_t count = views.size() - size_before;
      if (!page.has_more || count == 0 || count >= rest.limit)
        return Records(std::move(views), std::move(owners));
      rest.limit -= count;
      rest.from = views.back().offset + (rest.direction == Direction::kForward ? 1 : -1);
    }
  }

  // The holder has another working directory.
  absl::StatusOr<std::string> Absolute(const std::string& directory) {
    return Guarded([&]() -> absl::StatusOr<std::string> {
      return directory.empty() ? directory : attachment_->env.disk->Absolute(directory);
    });
  }

  const std::shared_ptr<Attachment> attachment_;
  const EnvFactory make_env_;
  const std::unique_ptr<Admin> admin_ = MakeAdmin(attachment_);
  std::optional<GreetedSession> first_session_;
  HolderFollower follower_;
};

// Returns a function that tries once to open the engine.
auto Opener(const EngineOptions& options, const EnvFactory& make_env,
            std::unique_ptr<Engine>& engine) {
  return [&]() -> absl::Status {
    INLOG_ASSIGN_OR_RETURN(engine, OpenEngine(options, make_env(options)));
    return absl::OkStatus();
  };
}

}  // namespace

absl::Status WaitForDirectory(const Env& env, const EngineOptions& options,
                              absl::FunctionRef<absl::Status()> lock) {
  DirectoryRequest request{
      .asks = options.allow_attaching || options.lock_timeout > absl::ZeroDuration(),
      .lock_timeout = options.lock_timeout};
  INLOG_ASSIGN_OR_RETURN(request.directory, env.disk->Absolute(options.directory));
  return ReachDirectory(*env.scheduler, *env.sockets, request, lock).status();
}

absl::StatusOr<std::unique_ptr<Engine>> OpenWhenFree(const EngineOptions& options,
                                                     const EnvFactory& make_env) {
  std::unique_ptr<Engine> engine;
  const auto open = Opener(options, make_env, engine);
  absl::Status opened = open();
  if (ReasonOf(opened) == Reason::kDirectoryLocked && !options.read_only)
    opened = WaitForDirectory(make_env(options), options, open);
  INLOG_RETURN_IF_ERROR(opened);
  return engine;
}

absl::StatusOr<std::unique_ptr<Engine>> OpenOrAttach(EngineOptions options,
                                                     const AttachOptions& attach,
                                                     const EnvFactory& make_env) {
  if (options.read_only || attach.timeout <= absl::ZeroDuration()) {
    return Error(
        Reason::kInvalidArgument,
        "OpenOrAttach needs a positive timeout, and cannot be read_only; use Open for that");
  }
  INLOG_RETURN_IF_ERROR(CheckEngineOptions(options));
  options.allow_attaching = true;
  const Env env = make_env(options);
  INLOG_ASSIGN_OR_RETURN(options.directory, env.disk->Absolute(options.directory));
  std::optional<GreetedSession> session;
  if (!attach.hands_over) {
    // An engine that keeps the directory until it closes needs no link, and is faster without one.
    std::unique_ptr<Engine> engine;
    INLOG_ASSIGN_OR_RETURN(
        session, ReachDirectory(*env.scheduler, *env.sockets, RequestToAttach(options, attach),
                                Opener(options, make_env, engine)));
    if (!session) return engine;
  }
  auto engine = MakeHandle<AttachedEngine>(MakeContext<Attachment>(std::move(options), env), attach,
                                           make_env, std::move(session));
  INLOG_RETURN_IF_ERROR(engine->Open());
  return engine;
}

}  // namespace inlog::internal
