#include "attach/holder/guest_server.h"

#include "absl/cleanup/cleanup.h"
#include "attach/holder/call_server.h"

namespace inlog::internal {
namespace {

// How long closing waits for guests, at each of its three steps.
constexpr absl::Duration kGrace = absl::Seconds(2);
constexpr absl::Duration kHelloWaitMax = absl::Seconds(10);

// The socket's buffer is empty, so this never has to wait.
bool Greet(Channel& channel, const Greeting& greeting) {
  const bool sent = channel.Send(Encode(kProtocolName, kProtocolVersion, greeting), Instant{}).ok();
  return sent && greeting.refusal.ok();
}

absl::StatusOr<Hello> ReadHello(Channel& channel, Instant deadline) {
  const std::string message = channel.Receive(kHelloBytesMax, deadline).value_or("");
  WireReader in(message);
  Hello hello;
  if (in.Text() == kProtocolName && in.Varint() == kProtocolVersion && Decode(in, hello))
    return hello;
  return Error(Reason::kUnsupported, "this socket speaks only version %d of inlog's protocol",
               kProtocolVersion);
}

}  // namespace

GuestServer::GuestServer(Engine& engine, std::shared_ptr<Core> core, bool hands_over)
    : holder_{engine, std::move(core)},
      scheduler_(*holder_.core->env.scheduler),
      hands_over_(hands_over) {}

absl::Status GuestServer::Listen() {
  Core& core = *holder_.core;
  absl::StatusOr<std::unique_ptr<ChannelListener>> listener =
      core.env.sockets->Listen(core.options.directory);
  if (!listener.ok()) {
    core.reporter.Report(
        {.kind = Event::Kind::kBackgroundError,
         .message = Formatted("no process can attach: %s", listener.status().message())});
    return absl::OkStatus();
  }
  listener_ = *std::move(listener);
  INLOG_ASSIGN_OR_RETURN(acceptor_, scheduler_.Spawn("inlog-accept", [this] { AcceptAll(); }));
  return absl::OkStatus();
}

void GuestServer::Admit() {
  const ScopedLock lock(mutex_);
  stage_ = Stage::kServing;
}

void GuestServer::AcceptAll() {
  while (scheduler_.status().ok()) {
    const absl::StatusOr<AcceptedChannel> accepted = listener_->Accept();
    if (IsDisconnected(accepted.status())) return;
    if (!accepted.ok()) {
      holder_.core->reporter.ReportRetry(accepted.status());
      scheduler_.Sleep(absl::Milliseconds(100)).IgnoreError();
      continue;
    }
    absl::Status refusal = accepted->permission;
    if (refusal.ok()) refusal = Add(*accepted, /*is_local=*/false);
    if (!refusal.ok()) Greet(*accepted->channel, {holder_.ForGuest(refusal)});
  }
}

absl::StatusOr<std::shared_ptr<Channel>> GuestServer::ConnectLocally() {
  const std::shared_ptr<Scheduler>& scheduler = holder_.core->env.scheduler;
  // Each end reads whatever the other sends, so the buffer needs no limit.
  const auto [own, guests] = NewMemoryChannels(scheduler, scheduler, SIZE_MAX);
  INLOG_RETURN_IF_ERROR(holder_.ForGuest(Add({own}, /*is_local=*/true)));
  return guests;
}

absl::Status GuestServer::Add(const AcceptedChannel& accepted, bool is_local) {
  // Destroying these joins their threads, which must happen outside the lock.
  std::list<Connection> ended;
  const ScopedLock lock(mutex_);
  if (stage_ == Stage::kFinishing) return Holder::Leaving();
  for (auto next = connections_.begin(); next != connections_.end();) {
    if (const auto one = next++; one->ended) ended.splice(ended.end(), connections_, one);
  }
  if (!is_local && connections_.size() >= listener_->channels_max()) {
    return Error(Reason::kOutOfResources,
                 "the holder of the directory already has %d connections, which is its limit",
                 connections_.size());
  }
  std::list<Connection> added(1);
  Connection& connection = added.front();
  connection.channel = accepted.channel;
  auto serve = [this, &connection, peer = accepted, is_local,
                pass = std::shared_ptr<Gate>(threads_.Force())]() mutable {
    const absl::Cleanup end = [&] {
      std::exchange(peer.channel, nullptr)->Shutdown();
      connection.ended = true;
      pass.reset();
    };
    Serve(peer, is_local);
  };
  INLOG_ASSIGN_OR_RETURN(connection.task, scheduler_.Spawn("inlog-guest", std::move(serve)));
  connections_.splice(connections_.end(), added);
  return absl::OkStatus();
}

void GuestServer::Serve(const AcceptedChannel& accepted, bool is_local) {
  Channel& channel = *accepted.channel;
  const absl::StatusOr<Hello> hello = ReadHello(channel, scheduler_.Now() + kHelloWaitMax);
  if (hello.ok() && hello->purpose == Hello::Purpose::kNotices)
    return ServeSession(accepted, is_local, *hello);

  absl::Status refusal = hello.status();
  std::shared_ptr<GuestSession> session;
  ScopedLock lock(mutex_);
  if (stage_ == Stage::kFinishing) {
    refusal = Holder::Leaving();
  } else if (hello.ok() && hello->purpose == Hello::Purpose::kOnlyAsk) {
    refusal = ConsiderLocked(*hello);
  } else if (hello.ok()) {
    if (sessions_.contains(hello->session)) session = sessions_.at(hello->session);
    if (session == nullptr || !session->Adopt(accepted.channel)) refusal = Holder::Leaving();
  }
  lock.unlock();
  if (Greet(channel, {refusal}) && session != nullptr) ServeCalls(*session, channel);
}

absl::Status GuestServer::ConsiderLocked(const Hello& hello) {
  if (hello.asks_for_directory && hands_over_ && !std::exchange(asked_, true)) {
    holder_.core->env.RarePath("directory asked for");
    if (const auto local = local_session_.lock()) local->notices().Post(Encode(Frame::kHandOver));
  }
  return stage_ == Stage::kServing && !asked_ ? absl::OkStatus() : Holder::Leaving();
}

void GuestServer::ServeSession(const AcceptedChannel& accepted, bool is_local, const Hello& hello) {
  const auto session =
      std::make_shared<GuestSession>(holder_, accepted.channel, accepted.has_own_rights);
  // Random, so that a guest of the previous holder cannot join a session of this one by mistake.
  const auto id = static_cast<int64_t>(scheduler_.Random() >> 1);
  ScopedLock lock(mutex_);
  const absl::Status refusal = is_local ? absl::OkStatus() : ConsiderLocked(hello);
  // Greet under the lock, so that no notice can come before the greeting.
  if (!Greet(*accepted.channel, {refusal, id})) return;
  sessions_[id] = session;
  if (is_local) local_session_ = session;
  if (is_local && asked_) session->notices().Post(Encode(Frame::kHandOver));
  lock.unlock();

  session->ReadNotices();
  lock.lock();
  const bool finishing = stage_ == Stage::kFinishing;
  lock.unlock();
  session->End(/*finish_replies=*/finishing);
  lock.lock();
  sessions_.erase(id);
}

std::vector<std::shared_ptr<GuestSession>> GuestServer::sessions() {
  std::vector<std::shared_ptr<GuestSession>> all;
  const ScopedLock lock(mutex_);
  all.reserve(sessions_.size());
  for (const auto& [id, session] : sessions_) all.push_back(session);
  return all;
}

void GuestServer::Drain() {
  {
    const ScopedLock lock(mutex_);
    stage_ = std::max(stage_, Stage::kDraining);
  }
  holder_.conversations.Shut();
  if (!holder_.conversations.AwaitEmpty(scheduler_, scheduler_.Now() + kGrace))
    holder_.core->env.RarePath("guest outlasted the grace");
  holder_.calls.Shut();
  for (const std::shared_ptr<GuestSession>& session : sessions()) session->WakeConsumers();
  holder_.calls.AwaitEmpty(scheduler_, scheduler_.Now() + kGrace);
}

void GuestServer::Finish() {
  ScopedLock lock(mutex_);
  stage_ = Stage::kFinishing;
  const bool asked = asked_;
  lock.unlock();
  if (listener_ != nullptr) listener_->Shutdown();
  acceptor_.reset();
  for (const std::shared_ptr<GuestSession>& session : sessions())
    session->notices().PostLast(Encode(Frame::kGoodbye, asked));
  threads_.Shut();
  threads_.AwaitEmpty(scheduler_, scheduler_.Now() + kGrace);

  lock.lock();
  std::list<Connection> connections = std::exchange(connections_, {});
  lock.unlock();
  for (const Connection& connection : connections) {
    if (const std::shared_ptr<Channel> channel = connection.channel.lock()) channel->Shutdown();
  }
  for (const Connection& connection : connections) connection.task->Join();
  // A session is left only if its thread ran out of memory.
  for (const std::shared_ptr<GuestSession>& session : sessions()) session->End(false);
  listener_.reset();
}

}  // namespace inlog::internal
