// The holder's real socket: where it is, who may use it, and what a stranger is told.
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <filesystem>
#include <thread>

#include "attach/reach_directory.h"
#include "crash/attached_fixture.h"
#include "env/env.h"

namespace inlog::test {
namespace {

class AttachedSocket : public AttachedFixture {
 protected:
  std::string socket_path() const { return directory() + "/inlog.sock"; }

  void ExpectAttachingToWork() const {
    const std::unique_ptr<Engine> guest = Must(Attach());
    EXPECT_OK(Must(guest->NewProducer())->Append({.topic = "t"}));
  }

  // Sends the bytes as they are, and returns all that the holder says before it hangs up.
  std::string AnswerTo(const std::string& bytes) const {
    const Descriptor peer(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_un address{.sun_family = AF_UNIX};
    socket_path().copy(address.sun_path, sizeof address.sun_path - 1);
    Require(connect(peer.number(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0,
            "cannot connect");
    peer.Write(bytes);
    std::string answer;
    for (char byte = 0; recv(peer.number(), &byte, 1, 0) == 1;) answer += byte;
    return answer;
  }

  const std::shared_ptr<Scheduler> scheduler_ = internal::NewPosixScheduler();
  const std::shared_ptr<internal::Sockets> sockets_ = internal::NewPosixSockets(scheduler_);
};

TEST_F(AttachedSocket, ExistsOnlyWhileAnEngineAllowsAttaching) {
  {
    const std::unique_ptr<Engine> engine = Must(Engine::Open({.directory = directory()}));
    EXPECT_FALSE(std::filesystem::exists(socket_path()));
    EXPECT_THAT(Attach(), FailsWith(Reason::kDirectoryLocked, "allow_attaching"));
  }
  const std::unique_ptr<Engine> holder = Hold();
  EXPECT_TRUE(std::filesystem::is_socket(socket_path()));
  EXPECT_OK(holder->Close());
  EXPECT_FALSE(std::filesystem::exists(socket_path()));
}

TEST_F(AttachedSocket, WorksWithAPathThatIsTooLongForAnAddress) {
  const std::string deep = directory() + std::string(sizeof(sockaddr_un), 'd');
  const auto holder = Must(Engine::Open({.directory = deep, .allow_attaching = true}));
  EXPECT_TRUE(std::filesystem::is_socket(deep + "/inlog.sock"));
  const auto guest = Must(Engine::OpenOrAttach({.directory = deep}, {.may_hold = false}));
  EXPECT_OK(guest->admin().CreateTopic({.name = "t"}));
  EXPECT_EQ(Must(holder->admin().ListTopics()), Strings{"t"});
}

TEST_F(AttachedSocket, TellsAStrangerWhatItSpeaks) {
  const std::unique_ptr<Engine> holder = Hold();
  const auto framed = [](const std::string& message) {
    return internal::WireWriter().Fixed(static_cast<uint32_t>(message.size())).Raw(message).str();
  };
  const std::string newer_hello =
      internal::Encode(internal::kProtocolName, internal::kProtocolVersion + 1, internal::Hello());
  for (const std::string& bytes :
       {std::string("plain text\n"), framed(""), framed("garbage"), framed(newer_hello)}) {
    EXPECT_THAT(AnswerTo(bytes), ::testing::HasSubstr("this socket speaks only version"));
  }
  ExpectAttachingToWork();
}

TEST_F(AttachedSocket, AGuestSaysWhyItCannotTalkToAStrangeHolder) {
  const std::unique_ptr<Engine> holder = Hold();
  // This takes the place of the holder's own socket.
  std::filesystem::remove(directory() + "/inlog.sock");
  const auto listener = Must(sockets_->Listen(directory()));
  const auto attach_to = [&](const std::string& greeting) {
    const std::jthread stranger([&] {
      const auto accepted = listener->Accept();
      if (accepted.ok()) EXPECT_OK(accepted->channel->Send(greeting, Instant::Never()));
    });
    return Attach().status();
  };
  EXPECT_THAT(attach_to(internal::Encode(internal::kProtocolName, 999)),
              FailsWith(Reason::kUnsupported, "it speaks version 999"));
  EXPECT_THAT(attach_to("garbage"), FailsWith(Reason::kUnsupported, "does not speak inlog's"));
}

TEST_F(AttachedSocket, ServesAnotherUserOnlyIfThatUserMayWriteToTheDirectory) {
  constexpr uid_t kUnusedId = 54321;
  if (ChildArgument()) {
    Require(setgid(kUnusedId) == 0 && setuid(kUnusedId) == 0, "cannot become another user");
    const absl::StatusOr<std::unique_ptr<Engine>> guest = Attach({.timeout = kAttachedPatience});
    const absl::Status used = guest.ok() ? (*guest)->Health() : guest.status();
    TellParent(used.ok() ? "served"
                         : absl::StrFormat("%s: %s", ReasonName(ReasonOf(used)), used.message()));
    _exit(0);  // LeakSanitizer cannot inspect a process that has changed its user.
  }
  if (geteuid() != 0) GTEST_SKIP() << "Only root can become another user";
  const auto told_with = [&](mode_t directory_mode, std::optional<mode_t> socket_mode) {
    std::filesystem::create_directory(directory());
    Require(chmod((directory() + "/..").c_str(), 0755) == 0 &&
                chmod(directory().c_str(), directory_mode) == 0,
            "cannot set the modes");
    const std::unique_ptr<Engine> holder = Hold();
    if (socket_mode)
      Require(chmod(socket_path().c_str(), *socket_mode) == 0, "cannot set the mode");
    return RunChild(directory()).told;
  };
  const std::string refused(ReasonName(Reason::kNotAuthorized));
  EXPECT_EQ(told_with(0777, std::nullopt), "served\n");
  EXPECT_THAT(told_with(0755, std::nullopt), ::testing::StartsWith(refused));
  EXPECT_THAT(told_with(0700, std::nullopt), ::testing::StartsWith(refused));
  // The holder checks the peer itself, even if the socket's mode lets everybody in.
  EXPECT_THAT(told_with(0755, 0777), ::testing::HasSubstr("user 54321 may not write to"));
}

}  // namespace
}  // namespace inlog::test
