#include "attach/reach_directory.h"

#include <algorithm>

namespace inlog::internal {
namespace {

absl::Status HeldBy(const DirectoryHolder& holder, const std::string& directory, bool asked) {
  std::string advice = ", and does not set EngineOptions::allow_attaching";
  if (holder.allows_attaching) advice = "; Engine::OpenOrAttach can work beside it";
  if (holder.allows_attaching && !asked)
    advice += ", and a command gives way if you set EngineOptions::allow_attaching or lock_timeout";
  return Error(Reason::kDirectoryLocked, "%s is locked: %s has it open%s", directory, holder.name,
               advice);
}

// One search for a way into the directory.
class DirectorySearch {
 public:
  DirectorySearch(Scheduler& scheduler, Sockets& sockets, const DirectoryRequest& request)
      : scheduler_(scheduler), sockets_(sockets), request_(request) {}

  absl::StatusOr<std::optional<GreetedSession>> Run(absl::FunctionRef<absl::Status()> lock) {
    for (absl::Duration pause = absl::Milliseconds(1);;
         pause = std::min(2 * pause, absl::Milliseconds(20))) {
      const std::optional<DirectoryHolder> holder = sockets_.HolderOf(request_.directory);
      deadline_ = lock_deadline_;
      const absl::Status outcome = holder ? Approach(*holder) : TryToHold(lock);
      if (outcome.ok()) return std::move(session_);
      if (scheduler_.Now() >= deadline_) return outcome;
      INLOG_RETURN_IF_ERROR(scheduler_.Sleep(pause));
    }
  }

 private:
  bool speaks() const { return request_.may_attach || request_.asks; }
  void GiveUp() { deadline_ = Instant{}; }
  void KeepTrying(Instant until) { deadline_ = std::max(deadline_, until); }

  absl::Status TryToHold(absl::FunctionRef<absl::Status()> lock) {
    // A process shows that it is the holder just after it has taken the lock. So a lock without a
    // holder gets this many further tries.
    constexpr int kTriesWithoutHolder = 50;
    const absl::Status nobody = Error(Reason::kNotFound, "no process holds %s", request_.directory);
    // A user who may not even enter the directory cannot see its holder.
    if (request_.may_attach && !std::exchange(permission_checked_, true)) {
      const absl::Status connected = sockets_.Connect(request_.directory).status();
      if (ReasonOf(connected) == Reason::kNotAuthorized) {
        GiveUp();
        return connected;
      }
    }
    if (!request_.may_hold) return nobody;
    if (scheduler_.Now() < request_.hold_not_before) {
      KeepTrying(Instant::Never());
      return nobody;
    }
    const absl::Status locked = lock();
    if (ReasonOf(locked) != Reason::kDirectoryLocked) {
      GiveUp();
    } else if (speaks() && ++tries_without_holder_ < kTriesWithoutHolder) {
      KeepTrying(Instant::Never());
    }
    return locked;
  }

  absl::Status Approach(const DirectoryHolder& holder) {
    tries_without_holder_ = 0;
    if (std::exchange(last_holder_, holder.token) != holder.token) NoteSignOfLife();
    const absl::Status held = HeldBy(holder, request_.directory, speaks());
    if (!holder.allows_attaching || !speaks()) return held;

    const Hello hello{request_.may_attach ? Hello::Purpose::kNotices : Hello::Purpose::kOnlyAsk, 0,
                      request_.asks};
    const absl::StatusOr<std::shared_ptr<Channel>> channel = sockets_.Connect(request_.directory);
    const absl::StatusOr<int64_t> id =
        channel.ok() ? SayHello(**channel, hello, scheduler_, silence_deadline_) : channel.status();
    if (id.ok()) {
      if (!request_.may_attach) return held;
      session_ = {*channel, *id, holder.name};
      return absl::OkStatus();
    }
    if (!IsDisconnected(id.status()) && !absl::IsDeadlineExceeded(id.status())) {
      if (!request_.may_attach && !absl::IsCancelled(id.status())) return held;
      GiveUp();
      return WithContext(id.status(), "cannot attach to " + holder.name);
    }
    // A holder that says that it is opening or closing is alive, so it is worth waiting for.
    if (channel.ok() && IsDisconnected(id.status()) && id.status() != ChannelEnded())
      NoteSignOfLife();
    KeepTrying(silence_deadline_);
    const absl::Status silent =
        HolderIsSilent(holder.name, request_.directory, request_.silence_max);
    if (!request_.may_attach) return MakeError(Reason::kDirectoryLocked, MessageOf(silent));
    return channel.ok() ? silent : WithContext(channel.status(), MessageOf(silent));
  }

  void NoteSignOfLife() { silence_deadline_ = scheduler_.Now() + request_.silence_max; }

  Scheduler& scheduler_;
  Sockets& sockets_;
  const DirectoryRequest& request_;
  const Instant lock_deadline_ = scheduler_.Now() + request_.lock_timeout;
  Instant silence_deadline_ = scheduler_.Now() + request_.silence_max;
  // Until when the failure of the current try leads to another try.
  Instant deadline_;
  int64_t last_holder_ = 0;
  int tries_without_holder_ = 0;
  bool permission_checked_ = false;
  std::optional<GreetedSession> session_;
};

}  // namespace

absl::StatusOr<std::optional<GreetedSession>> ReachDirectory(
    Scheduler& scheduler, Sockets& sockets, const DirectoryRequest& request,
    absl::FunctionRef<absl::Status()> lock) {
  return DirectorySearch(scheduler, sockets, request).Run(lock);
}

absl::StatusOr<int64_t> SayHello(Channel& channel, const Hello& hello, Scheduler& scheduler,
                                 Instant deadline) {
  // A wait on a socket does not end when the scheduler is cancelled, so wait in short steps.
  constexpr absl::Duration kStep = absl::Milliseconds(100);
  // A holder that refuses the connection may have closed it already, but its greeting says why.
  channel.Send(Encode(kProtocolName, kProtocolVersion, hello), deadline).IgnoreError();
  absl::StatusOr<std::string> message;
  do {
    INLOG_RETURN_IF_ERROR(scheduler.status());
    message = channel.Receive(kHelloBytesMax, std::min(deadline, scheduler.Now() + kStep));
  } while (absl::IsDeadlineExceeded(message.status()) && scheduler.Now() < deadline);
  INLOG_RETURN_IF_ERROR(message.status());

  WireReader in(*message);
  const bool is_inlog = in.Text() == kProtocolName;
  const int64_t version = in.Varint();
  if (is_inlog && version != kProtocolVersion) {
    return Error(Reason::kUnsupported,
                 "it speaks version %d of inlog's protocol, and this program speaks version %d; "
                 "use the same release of inlog for both",
                 version, kProtocolVersion);
  }
  Greeting greeting;
  if (!is_inlog || !Decode(in, greeting))
    return Error(Reason::kUnsupported, "its socket does not speak inlog's protocol");
  INLOG_RETURN_IF_ERROR(greeting.refusal);
  return greeting.session;
}

absl::Status HolderIsSilent(const std::string& holder, const std::string& directory,
                            absl::Duration silence) {
  return Error(Reason::kDisconnected, "%s holds %s, but has not answered for %s", holder, directory,
               absl::FormatDuration(silence));
}

}  // namespace inlog::internal
