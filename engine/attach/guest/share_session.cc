#include "client/share/share_session.h"

#include "absl/cleanup/cleanup.h"
#include "attach/guest/attachment.h"

namespace inlog::internal {
namespace {

// A guest's member of a share group, under one holder after another. The locks belong to the
// member's token and are stored by a closing holder, so the member only has to join again.
class AttachedShareSession final : public ShareSession {
  template <auto kMethod, typename... Arguments>
  ResultOf<kMethod> Call(IfInDoubt if_in_doubt, const Arguments&... arguments) {
    INLOG_RETURN_IF_ERROR(attachment_->Enter());
    const auto call = [&](const std::shared_ptr<HolderLink>& link) -> ResultOf<kMethod> {
      INLOG_RETURN_IF_ERROR(BindTo(link));
      return link->Call<kMethod>({number_}, arguments...);
    };
    return attachment_->WithHolder(if_in_doubt, call);
  }

 public:
  AttachedShareSession(std::shared_ptr<Attachment> attachment, ShareConsumerOptions options,
                       MemberToken token)
      : attachment_(std::move(attachment)), options_(std::move(options)), token_(token) {}
  ~AttachedShareSession() override {
    OutOfMemoryStop& stop = *attachment_->env.out_of_memory;
    if (link_ == nullptr || stop.happened() || attachment_->closing) return;
    stop.Survive([this] { link_->Call<&SessionCalls::Destroy>({}, number_).IgnoreError(); });
  }

  absl::Status Subscribe(std::vector<std::string> topics) override {
    INLOG_RETURN_IF_ERROR(attachment_->Enter());
    return attachment_->WithHolder(IfInDoubt::kRepeat,
                                   [&](const auto& link) { return BindTo(link, &topics); });
  }

  absl::StatusOr<ShareRecords> Poll(absl::Duration timeout,
                                    const SharePollOptions& options) override {
    INLOG_RETURN_IF_ERROR(attachment_->Enter());
    polling_ = true;
    const absl::Cleanup end = [this] { polling_ = false; };
    Runtime& runtime = *attachment_->runtime;
    const Instant deadline = runtime.Now() + timeout;
    for (std::shared_ptr<HolderLink> refused; !woken_.exchange(false);) {
      INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<HolderLink> link,
                             attachment_->AwaitLink(refused.get(), deadline, &woken_));
      if (link == nullptr) break;
      absl::StatusOr<SharePage> page = SharePage();
      if (const absl::Status bound = BindTo(link); !bound.ok()) {
        page = bound;
      } else if (!woken_) {
        // A Wake before the binding was not passed on, because the holder did not know the member.
        const absl::Duration left =
            deadline == Instant::Never() ? absl::InfiniteDuration() : deadline - runtime.Now();
        page = link->Call<&ShareCalls::Poll>({number_}, left, options);
      }
      if (IsDisconnected(page.status())) {
        refused = link;
        continue;
      }
      INLOG_RETURN_IF_ERROR(page.status());
      if (!page->records.empty()) return Decode(*std::move(page));
      if (runtime.Now() >= deadline) break;
    }
    woken_ = false;
    return ShareRecords();
  }

  void Wake() override {
    woken_ = true;
    attachment_->Interrupt();
    const std::shared_ptr<HolderLink> link = polling_ ? attachment_->link() : nullptr;
    if (link != nullptr) link->Notify(Encode(Frame::kWake, number_));
  }

  absl::Status Acknowledge(const std::vector<ShareAck>& acks, bool durably) override {
    const absl::Status answer = Call<&ShareCalls::Acknowledge>(IfInDoubt::kFail, acks, durably);
    if (!answer.ok() || !durably) {
      unstored_ = true;
      return answer;
    }
    unstored_ = false;
    if (!in_doubt_.exchange(false)) return answer;
    return WithMayBeWritten(Error(Reason::kDisconnected,
                                  "the holder of the directory died, perhaps before it had stored "
                                  "the acknowledgements of an earlier CommitAsync"));
  }

  void Leave(bool /*died*/) override {
    Call<&ShareCalls::Leave>(IfInDoubt::kRepeat).IgnoreError();
    // The next holder must not get the member again.
    if (const absl::StatusOr<Mutex::Guard> guard = binding_.Lock(); guard.ok()) topics_.clear();
  }

 private:
  static absl::StatusOr<ShareRecords> Decode(SharePage page) {
    std::vector<RecordView> views;
    std::vector<std::shared_ptr<const void>> owners;
    INLOG_RETURN_IF_ERROR(DecodeIncoming(std::move(page.records), views, owners));
    page.delivery_counts.resize(views.size());
    std::vector<ShareRecord> records;
    for (size_t i = 0; i < views.size(); ++i)
      records.push_back({views[i], page.delivery_counts[i]});
    return ShareRecords(std::move(records), std::move(owners));
  }

  // Makes sure that the holder has the member, and that the member has joined if it should have.
  absl::Status BindTo(const std::shared_ptr<HolderLink>& link,
                      const std::vector<std::string>* new_topics = nullptr) {
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, binding_.Lock());
    if (link != link_) {
      if (link_ != nullptr && unstored_ && !link_->cause().ok()) in_doubt_ = true;
      const auto made = link->Call<&SessionCalls::NewShareConsumer>({}, number_, options_, token_);
      INLOG_RETURN_IF_ERROR(WithMayBeWritten(made, false));
      link_ = link;
      joined_ = false;
    }
    if (new_topics == nullptr && (joined_ || topics_.empty())) return absl::OkStatus();
    const std::vector<std::string>& topics = new_topics != nullptr ? *new_topics : topics_;
    INLOG_RETURN_IF_ERROR(
        WithMayBeWritten(link->Call<&ShareCalls::Subscribe>({number_}, topics), false));
    if (new_topics != nullptr) topics_ = *new_topics;
    joined_ = true;
    return absl::OkStatus();
  }

  const std::shared_ptr<Attachment> attachment_;
  const ShareConsumerOptions options_;
  const MemberToken token_;
  const int64_t number_ = attachment_->NewHandleNumber();
  std::atomic<bool> woken_{false};
  std::atomic<bool> polling_{false};
  // Whether the last acknowledgements were not waited for, and whether their holder has died since.
  std::atomic<bool> unstored_{false};
  std::atomic<bool> in_doubt_{false};

  // Guards the rest.
  Mutex binding_{*attachment_->runtime, "a share consumer to join under a new holder"};
  std::shared_ptr<HolderLink> link_;
  std::vector<std::string> topics_;
  bool joined_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ShareConsumer>> MakeShareConsumer(
    const std::shared_ptr<Attachment>& attachment, const ShareConsumerOptions& options) {
  INLOG_RETURN_IF_ERROR(attachment->Enter());
  INLOG_RETURN_IF_ERROR(CheckShareOptions(options));
  const MemberToken token = NewMemberToken(*attachment->runtime);
  return MakeShareConsumer(std::make_unique<AttachedShareSession>(attachment, options, token),
                           options.group, token, attachment);
}

}  // namespace inlog::internal
