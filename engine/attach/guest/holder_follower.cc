#include "attach/guest/holder_follower.h"

#include "attach/holder/guest_server.h"
#include "core/open.h"

namespace inlog::internal {

DirectoryRequest RequestToAttach(const EngineOptions& options, const AttachOptions& attach) {
  return {.directory = options.directory,
          .may_hold = attach.may_hold,
          .may_attach = true,
          .asks = attach.may_hold && !attach.hands_over,
          .lock_timeout = options.lock_timeout,
          .silence_max = attach.timeout};
}

HolderFollower::HolderFollower(Attachment& attachment, const AttachOptions& options,
                               EnvFactory make_env)
    : attachment_(attachment),
      options_(options),
      make_env_(std::move(make_env)),
      searching_(attachment.env.scheduler, nullptr, ""),
      queue_(attachment.NewCallbackQueue(attachment.runtime)) {
  // Calls that wait on a socket do not notice that memory has run out, so end them.
  queue_->SetOnFailure([&attachment](const absl::Status& why) {
    if (const std::shared_ptr<HolderLink> link = attachment.link()) link->Break(why);
  });
}

absl::Status HolderFollower::Start(std::optional<GreetedSession> session) {
  INLOG_ASSIGN_OR_RETURN(
      const std::shared_ptr<HolderLink> link,
      session ? LinkToOther(*std::move(session))
              : Reach(RequestToAttach(attachment_.options, options_), attachment_.options));
  Adopt(link);
  INLOG_ASSIGN_OR_RETURN(
      thread_, attachment_.env.scheduler->Spawn("inlog-follow", [this, link] { Follow(link); }));
  return absl::OkStatus();
}

absl::Status HolderFollower::Stop() {
  searching_.Cancel(EngineClosed());
  if (const std::shared_ptr<HolderLink> link = attachment_.link()) link->Break(EngineClosed());
  thread_.reset();
  CloseOwn();
  attachment_.SetLink(EngineClosed());
  return closed_;
}

void HolderFollower::CloseOwn() {
  if (own_ == nullptr) return;
  closed_.Update(own_->Close());
  own_.reset();
}

absl::StatusOr<std::shared_ptr<HolderLink>> HolderFollower::Reach(const DirectoryRequest& request,
                                                                  const EngineOptions& options) {
  const auto open = [&]() -> absl::Status {
    EngineOptions own = options;
    // The application's code must not run on that engine's threads. It could wait there for the
    // next holder, while closing the engine waits for those threads.
    own.on_event = [&reporter = attachment_.reporter](const Event& event) {
      reporter.Report(event);
    };
    INLOG_ASSIGN_OR_RETURN(own_, OpenEngine(own, make_env_(own), options_.hands_over));
    return absl::OkStatus();
  };
  INLOG_ASSIGN_OR_RETURN(std::optional<GreetedSession> session,
                         ReachDirectory(searching_, *attachment_.env.sockets, request, open));
  if (session) return LinkToOther(*std::move(session));
  absl::StatusOr<std::shared_ptr<HolderLink>> link = LinkToOwn();
  if (!link.ok()) CloseOwn();
  return link;
}

std::shared_ptr<HolderLink> HolderFollower::LinkToOther(GreetedSession session) {
  const std::string& directory = attachment_.options.directory;
  return std::make_shared<HolderLink>(
      *attachment_.env.scheduler, attachment_.worker, std::move(session),
      [sockets = attachment_.env.sockets, directory] { return sockets->Connect(directory); },
      directory, options_.timeout);
}

absl::StatusOr<std::shared_ptr<HolderLink>> HolderFollower::LinkToOwn() {
  const std::shared_ptr<GuestServer> server = GuestServerOf(*own_);
  GreetedSession session{.holder = "this process"};
  INLOG_ASSIGN_OR_RETURN(session.notices, server->ConnectLocally());
  INLOG_ASSIGN_OR_RETURN(session.id, SayHello(*session.notices, {}, searching_, Instant::Never()));
  return std::make_shared<HolderLink>(
      *attachment_.env.scheduler, attachment_.worker, std::move(session),
      [server] { return server->ConnectLocally(); }, attachment_.options.directory,
      absl::InfiniteDuration());
}

void HolderFollower::Adopt(const std::shared_ptr<HolderLink>& link) {
  attachment_.SetLink(link);
  attachment_.reporter.Report(
      {.kind = Event::Kind::kHolderChanged,
       .message = Formatted("%s is held by %s", attachment_.options.directory, link->holder())});
  // Stop may have looked for the link just before it was set.
  if (!searching_.status().ok()) link->Break(searching_.status());
}

void HolderFollower::Follow(std::shared_ptr<HolderLink> link) {
  while (link != nullptr) {
    another_asked_ = false;
    link->ReadNotices([&](Frame frame, WireReader& fields) { OnNotice(link, frame, fields); });
    if (!searching_.status().ok()) return;
    CloseOwn();
    // Calls have waited for the whole timeout already.
    if (link->holder_was_silent()) attachment_.SetLink(link->cause());
    link = ReachNext();
    if (link != nullptr) Adopt(link);
  }
}

std::shared_ptr<HolderLink> HolderFollower::ReachNext() {
  // How long a process that has asked for the directory gets to lock it.
  constexpr absl::Duration kHeadStart = absl::Seconds(1);
  constexpr absl::Duration kPauseAfterFailure = absl::Milliseconds(500);
  EngineOptions options = attachment_.options;
  options.create_if_missing = false;
  DirectoryRequest request = RequestToAttach(options, options_);
  request.lock_timeout = std::max(options.lock_timeout, options_.timeout);
  if (another_asked_) request.hold_not_before = searching_.Now() + kHeadStart;
  while (true) {
    const absl::StatusOr<std::shared_ptr<HolderLink>> link = Reach(request, options);
    if (link.ok()) {
      attachment_.env.RarePath(own_ != nullptr ? "guest took over" : "guest followed");
      return *link;
    }
    if (!searching_.status().ok()) return nullptr;
    attachment_.SetLink(link.status());
    if (!searching_.Sleep(kPauseAfterFailure).ok()) return nullptr;
    request.lock_timeout = absl::ZeroDuration();
  }
}

void HolderFollower::OnNotice(const std::shared_ptr<HolderLink>& link, Frame frame,
                              WireReader& fields) {
  int64_t request = 0;
  int64_t consumer = 0;
  AssignorInput input;
  if (frame == Frame::kGoodbye) {
    Decode(fields, another_asked_);
  } else if (frame == Frame::kReady && Decode(fields, consumer)) {
    if (const auto handle = attachment_.FindHandle(consumer)) handle->OnReady();
  } else if (frame == Frame::kAssign && Decode(fields, request, consumer, input)) {
    RunAssignor(link, request, consumer, std::move(input));
  } else if (frame == Frame::kHandOver && own_ != nullptr) {
    // On another thread, because closing needs this one to read the last notices. CloseOwn then
    // gets the result.
    attachment_.NewBackgroundQueue()->Post([own = own_] { own->Close().IgnoreError(); });
  }
}

void HolderFollower::RunAssignor(const std::shared_ptr<HolderLink>& link, int64_t request,
                                 int64_t consumer, AssignorInput input) {
  queue_->Post([queue = queue_.get(), link, request, handle = attachment_.FindHandle(consumer),
                input = std::move(input)] {
    const Assignor* const assignor = handle != nullptr ? handle->assignor() : nullptr;
    std::optional<Assignment> assignment;
    queue->Call("an assignor", [&] {
      const CallFrame frame(&kAssignorFrame);
      assignment = assignor != nullptr ? assignor->assign(input) : StickyAssignor().assign(input);
    });
    link->Notify(Encode(Frame::kAssignment, request, assignment));
  });
}

}  // namespace inlog::internal
